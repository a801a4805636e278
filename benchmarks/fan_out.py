"""One publish to a very wide topic: python benchmarks/fan_out.py [SUBSCRIPTIONS]

Each subscription has a queue of its own, and a filter that passes "everyone" and one of 100 groups.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import grpc

from postroom.api.admin.v1.service_pb2 import SettleRequest
from postroom.api.admin.v1.service_pb2_grpc import AdminServiceStub
from postroom.api.common.v1.attributes_pb2 import AttributeValue
from postroom.api.delivery.v1.notification_pb2 import PROTOCOL_SQS
from postroom.api.sns.v1 import service_pb2 as sns
from postroom.api.sns.v1.service_pb2_grpc import TopicServiceStub
from postroom.api.sqs.v1 import service_pb2 as sqs
from postroom.api.sqs.v1.service_pb2_grpc import QueueServiceStub
from postroom_cli.launcher.background import Server, background_server

GROUPS = 100
ROUNDS = 9
CALLS_AT_ONCE = 64
OPEN_TO_TOPICS = """{"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
    "Principal": {"Service": "sns.amazonaws.com"}, "Action": "sqs:*", "Resource": "*"}]}"""


class Bench:
    def __init__(self, server: Server) -> None:
        at = server.addresses
        channels = list(map(grpc.aio.insecure_channel, (at.sns, at.delivery, at.sqs)))
        self._admins = list(map(AdminServiceStub, channels))
        self._topics, self._queues = TopicServiceStub(channels[0]), QueueServiceStub(channels[2])
        self._pid = server.process.pid

    async def make_topic(self, name: str, width: int) -> None:
        await self._topics.CreateTopic(sns.CreateTopicRequest(name=name))

        async def subscribe(number: int) -> None:
            create = sqs.CreateQueueRequest(name=f"{name}-{number}")
            create.settings.access_policy = OPEN_TO_TOPICS
            made = await self._queues.CreateQueue(create)
            request = sns.SubscribeRequest(
                topic=name, protocol=PROTOCOL_SQS, endpoint=made.queue.arn
            )
            request.settings.filter_policy = json.dumps({"to": ["everyone", str(number % GROUPS)]})
            await self._topics.Subscribe(request)

        await for_each(width, subscribe)
        await self._settle()

    async def publish(self, topic: str, to: str) -> tuple[float, float]:
        """Seconds until the reply, and until every queue has the message."""
        request = sns.PublishRequest(topic=topic)
        request.message.body = "x" * 256
        request.message.attributes["to"].CopyFrom(AttributeValue(data_type="String", text=to))
        start = time.perf_counter()
        await self._topics.Publish(request)
        replied = time.perf_counter()
        await self._settle()
        return replied - start, time.perf_counter() - start

    async def depth(self, queue: str) -> int:
        return (await self._queues.GetQueue(sqs.GetQueueRequest(queue=queue))).depth.available

    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._pid)])) / 1024

    async def _settle(self) -> None:
        for admin in self._admins:
            await admin.Settle(SettleRequest())


async def for_each(count: int, work: Callable[[int], Awaitable[None]]) -> None:
    numbers = iter(range(count))

    async def worker() -> None:
        for number in numbers:
            await work(number)

    await asyncio.gather(*(worker() for _ in range(CALLS_AT_ONCE)))


async def measure(server: Server, width: int) -> None:
    bench = Bench(server)
    widths = {"narrow": 1, "wide": width}
    for topic, count in widths.items():
        await bench.make_topic(topic, count)
    # Turn about, so that whatever else the machine is doing slows both alike.
    rounds = [{topic: await bench.publish(topic, "0") for topic in widths} for _ in range(ROUNDS)]
    for topic, count in widths.items():
        reply, whole = map(statistics.median, zip(*(each[topic] for each in rounds), strict=True))
        print(f"{count:,} subscriptions: publish replies in {reply * 1000:.1f} ms")
    print(f"Fan-out to the 1 in {GROUPS} whose filters pass: {whole:.2f} s")

    memory = [bench.megabytes()]
    fan_out = asyncio.create_task(bench.publish("wide", "everyone"))
    while not (await asyncio.wait([fan_out], timeout=0.25))[0]:
        memory.append(bench.megabytes())
    reply, whole = fan_out.result()
    print(f"Fan-out to all: {whole:.2f} s, after a reply in {reply * 1000:.1f} ms")
    print(f"Server memory: {memory[0]:.0f} MB before, {max(memory):.0f} MB at its peak")

    wrong = []

    async def check(number: int) -> None:
        if await bench.depth(f"wide-{number}") != 1 + (ROUNDS if number % GROUPS == 0 else 0):
            wrong.append(number)

    await for_each(width, check)
    print(f"Queues with a message too few or too many: {len(wrong)}")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    if wrong:
        sys.exit(1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, background_server(Path(folder)) as started:
        asyncio.run(measure(started, int(sys.argv[1]) if sys.argv[1:] else 100_000))
