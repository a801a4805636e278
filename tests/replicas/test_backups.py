"""The recipes in docs/how-to/replicas.md, run as they are written."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from postroom.api.delivery.v1.service_pb2 import GetSigningCertificateRequest
from postroom.api.sns.v1 import service_pb2 as sns
from postroom.api.sqs.v1 import service_pb2 as sqs
from postroom_cli.check.postgres import installed_programs
from tests.harness.stack import Stack

PAGE = (Path(__file__).parents[2] / "docs/how-to/replicas.md").read_text()
COPY_SQLITE, DUMP, RESTORE = re.findall(
    r"```sh\n(.*?)```", PAGE.partition("## Backup")[2], re.DOTALL
)


async def run(recipe, **variables):
    path = os.pathsep.join(filter(None, (str(installed_programs() or ""), os.environ["PATH"])))
    environment = {
        **os.environ,
        **{name: str(value) for name, value in variables.items()},
        "PATH": path,
    }
    await asyncio.to_thread(subprocess.run, ["sh", "-ec", recipe], env=environment, check=True)


async def test_a_backup_of_a_running_server_restores_messages_at_every_stage(
    request, tmp_path, database
):
    if not database and not shutil.which("sqlite3"):
        pytest.skip("the sqlite3 program is not installed")
    data, backup = tmp_path / "data", tmp_path / "backup"
    backup.mkdir()

    async def publish(body):
        await stack.topics.Publish(sns.PublishRequest(topic="events", message={"body": body}))
        await stack.settle()

    async with Stack(data, database=database) as stack:
        queue = (await stack.queues.CreateQueue(sqs.CreateQueueRequest(name="orders"))).queue
        await stack.topics.CreateTopic(sns.CreateTopicRequest(name="events"))
        await stack.topics.Subscribe(
            sns.SubscribeRequest(
                topic="events",
                protocol="PROTOCOL_SQS",
                endpoint=queue.arn,
                settings={"raw_delivery": True},
            )
        )
        certificate = await stack.delivery.GetSigningCertificate(GetSigningCertificateRequest())
        await publish("in the queue")
        await stack.stop("sqs")
        await publish("being retried")
        await stack.stop("delivery")
        await publish("in the outbox")
        shutil.copy(stack.options.key_file, data / "postroom.key")
        await run(DUMP if database else COPY_SQLITE, DATA=data, BACKUP=backup, DATABASE=database)

    shutil.rmtree(data)
    (backup / "postroom.key").rename(backup / stack.options.key_file.name)
    restored = request.getfixturevalue("postgres").fresh_url() if database else None
    if restored:
        await run(RESTORE, BACKUP=backup, NEW_DATABASE=restored)
    async with Stack(backup, database=restored) as stack:
        bodies = []
        while len(bodies) < 3:
            await stack.advance(20)
            receive = sqs.ReceiveMessagesRequest(
                queue="orders",
                max_messages=10,
                wait={"seconds": 1},
                visibility_timeout={"seconds": 43200},
            )
            bodies += [
                each.message.body for each in (await stack.queues.ReceiveMessages(receive)).messages
            ]
        assert bodies == ["in the queue", "being retried", "in the outbox"]
        assert (
            await stack.delivery.GetSigningCertificate(GetSigningCertificateRequest())
            == certificate
        )
