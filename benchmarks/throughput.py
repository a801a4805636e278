"""Messages a second over the AWS protocols: python benchmarks/throughput.py URL [URL ...]

Give the endpoints of servers that are already running on this machine, Postroom's or any other's.
They take turns, and each figure is the median of three runs. The client writes HTTP by hand, since
an SDK spends longer on a call than the server does.
"""

import asyncio
import re
import statistics
import sys
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
import uvloop

CLIENTS = 16
SECONDS = 3
RUNS = 3
BODY = "x" * 256
BACKLOG = 100_000

Call = Callable[..., Awaitable[Any]]


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Call]:
    place = urlsplit(url)
    reader, writer = await asyncio.open_connection(place.hostname, place.port)

    async def call(action: str, **members: object) -> Any:
        body = msgspec.json.encode(members)
        head = (
            f"POST / HTTP/1.1\r\nHost: {place.netloc}\r\nX-Amz-Target: AmazonSQS.{action}\r\n"
            f"Content-Type: application/x-amz-json-1.0\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        reply_head = await reader.readuntil(b"\r\n\r\n")
        (length,) = re.findall(rb"(?i)content-length: *(\d+)", reply_head)
        reply = msgspec.json.decode(await reader.readexactly(int(length)) or b"{}")
        if reply_head.split()[1] != b"200" or reply.get("Failed"):
            sys.exit(f"{url} refused {action}: {reply}")
        return reply

    with closing(writer):
        yield call


async def send(call: Call, count: int) -> None:
    if count == 1:
        await call("SendMessage", MessageBody=BODY)
    else:
        await call(
            "SendMessageBatch", Entries=[{"Id": str(n), "MessageBody": BODY} for n in range(count)]
        )


async def consume(call: Call, count: int) -> int:
    """Receive and delete. Gives how many."""
    received = await call("ReceiveMessage", MaxNumberOfMessages=count, WaitTimeSeconds=0)
    handles = [message["ReceiptHandle"] for message in received.get("Messages") or ()]
    if handles and count == 1:
        await call("DeleteMessage", ReceiptHandle=handles[0])
    elif handles:
        entries = [{"Id": str(n), "ReceiptHandle": handle} for n, handle in enumerate(handles)]
        await call("DeleteMessageBatch", Entries=entries)
    return len(handles)


async def measure(url: str, batch: int, backlog: int) -> float:
    """With a backlog the clients only consume, and without one each sends and then consumes."""

    async def fill(call: Call) -> None:
        for _ in range(backlog // batch // CLIENTS):
            await send(call, batch)

    async def work(call: Call) -> int:
        done = 0
        while time.perf_counter() - began < SECONDS and not 0 < backlog // CLIENTS <= done:
            if not backlog:
                await send(call, batch)
            done += await consume(call, batch)
        return done

    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(connect(url)) for _ in range(CLIENTS)]
        queue = await connections[0]("CreateQueue", QueueName=f"benchmark-{uuid.uuid4()}")
        clients = [partial(call, QueueUrl=queue["QueueUrl"]) for call in connections]
        await asyncio.gather(*map(fill, clients))
        began = time.perf_counter()
        rate = sum(await asyncio.gather(*map(work, clients))) / (time.perf_counter() - began)
        await clients[0]("DeleteQueue")
    return rate


async def main(urls: list[str]) -> None:
    if not urls or any(urlsplit(url).hostname not in ("127.0.0.1", "localhost") for url in urls):
        sys.exit(__doc__)
    print(f"{'':10}", *(f"{url:>24}" for url in urls))
    for name, batch, backlog in (("single", 1, 0), ("batch", 10, 0), ("backlog", 10, BACKLOG)):
        runs = [[await measure(url, batch, backlog) for url in urls] for _ in range(RUNS)]
        medians = map(statistics.median, zip(*runs, strict=True))
        print(f"{name:10}", *(f"{median:24,.0f}" for median in medians), flush=True)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:]))
