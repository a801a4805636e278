"""These tests share one queue service for each way of running it, and reset it between them."""

from unittest import mock

import pytest

from postroom.api.admin.v1.service_pb2 import ResetRequest
from sqs_service import service
from sqs_service.servicer import QueueServicer
from tests.harness.stack import Stack


class QueueStack(Stack):
    """Runs only the queue service, and keeps its runtime for tests that must look inside."""

    async def start(self, *services):
        with mock.patch.object(service, "QueueServicer", wraps=QueueServicer) as servicer:
            await super().start(*services)
        (self.runtime,) = servicer.call_args.args

    async def restart(self):
        await self.stop("sqs")
        await self.start("sqs")

    async def reset(self):
        if not self._running:
            await self.start("sqs")
        await self.admin["sqs"].Reset(ResetRequest())
        self._offset = 0

    async def sql(self, statement, *arguments):
        async with self.runtime.db.transaction() as tx:
            return [tuple(row) for row in await tx.fetch(statement, *arguments)]


@pytest.fixture(scope="session")
async def queue_stacks():
    stacks = {}
    yield stacks
    for each in stacks.values():
        await each.__aexit__()


@pytest.fixture(params=["in-process", "sockets", "postgres"])
async def stack(request, queue_stacks, tmp_path_factory):
    way = request.param
    if way not in queue_stacks:
        url = request.getfixturevalue("postgres").fresh_url() if way == "postgres" else None
        folder = tmp_path_factory.mktemp("queues")
        queue_stacks[way] = QueueStack(folder, way != "sockets", database=url, allow_reset=True)
    await queue_stacks[way].reset()
    return queue_stacks[way]
