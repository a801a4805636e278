"""A healthy subscriber among hanging ones: python benchmarks/hanging_subscribers.py [HANGING]

Latency runs from the start of a publish until the healthy subscriber has the message. It is
measured alone, then with the others on the same topic, and then on a topic of its own. Each run is
long enough for their requests to time out and be made again.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import grpc
from aiohttp import web

from postroom.api.delivery.v1.notification_pb2 import PROTOCOL_HTTP
from postroom.api.sns.v1 import service_pb2 as sns
from postroom.api.sns.v1.service_pb2_grpc import TopicServiceStub
from postroom_cli.launcher.background import Server, background_server

if TYPE_CHECKING:
    from postroom.api.sns.v1.service_pb2_grpc import TopicServiceAsyncStub

MESSAGES = 200
PAUSE = 0.1


class Subscribers:
    """Every one confirms its subscription. After that only /healthy answers."""

    def __init__(self, topics: "TopicServiceAsyncStub") -> None:
        self._topics = topics
        self.confirmed: asyncio.Queue[None] = asyncio.Queue()
        self.arrivals: asyncio.Queue[float] = asyncio.Queue()

    async def handle(self, request: web.BaseRequest) -> web.Response:
        envelope = await request.json()
        if "Token" in envelope:
            await self._topics.ConfirmSubscription(
                sns.ConfirmSubscriptionRequest(token=envelope["Token"])
            )
            self.confirmed.put_nowait(None)
        elif request.path == "/healthy":
            self.arrivals.put_nowait(time.perf_counter())
        else:
            await asyncio.Event().wait()
        return web.Response()


async def measure(server: Server, hanging: int) -> None:
    topics = TopicServiceStub(grpc.aio.insecure_channel(server.addresses.sns))
    subscribers = Subscribers(topics)
    runner = web.ServerRunner(
        web.Server(subscribers.handle, handler_cancellation=True), shutdown_timeout=0.1
    )
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    url = "http://{}:{}".format(*runner.addresses[0])

    async def subscribe(topic: str, path: str) -> None:
        await topics.CreateTopic(sns.CreateTopicRequest(name=topic))
        await topics.Subscribe(
            sns.SubscribeRequest(topic=topic, protocol=PROTOCOL_HTTP, endpoint=f"{url}/{path}")
        )
        await subscribers.confirmed.get()

    async def publish(topic: str) -> None:
        request = sns.PublishRequest(topic=topic)
        request.message.body = "x" * 256
        await topics.Publish(request)

    async def report(title: str, topic: str) -> None:
        latencies = []
        for _ in range(MESSAGES):
            start = time.perf_counter()
            await publish(topic)
            latencies.append((await subscribers.arrivals.get() - start) * 1000)
            await asyncio.sleep(PAUSE)
        cuts = statistics.quantiles(latencies, n=100)
        print(f"{title}: median {cuts[49]:.1f} ms, 90% {cuts[89]:.1f} ms, 99% {cuts[98]:.1f} ms")

    for topic in ("own", "shared"):
        await subscribe(topic, "healthy")
    await report("Alone", "own")
    for number in range(hanging):
        await subscribe("shared", f"hanging/{number}")
    await report(f"On one topic with {hanging} hanging", "shared")
    await report(f"On another topic while the {hanging} hang", "own")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    await runner.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, background_server(Path(folder)) as started:
        asyncio.run(measure(started, int(sys.argv[1]) if sys.argv[1:] else 100))
