"""Serving a bundle: each call in it goes to its method as if it had come alone."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Any

from postroom.api.common.v1.bundle_pb2 import DESCRIPTOR, BundleRequest, BundleResponse
from postroom.kit import checks
from postroom.kit.batches import last_that_fits
from postroom.kit.errors import InvalidField, PostroomError
from postroom.kit.rpc.methods import MAX_RPC_BYTES, decode

CONTRACT = DESCRIPTOR.services_by_name["BundleService"]
MAX_BUNDLED = 32
_MAX_METADATA = 8192

# From a path, a request and metadata to a response.
Answerer = Callable[[str, bytes, Iterable[Any]], Awaitable[bytes]]


async def replies(
    answer: Answerer, request: bytes, metadata: Iterable[Any]
) -> AsyncGenerator[bytes, None]:
    calls = decode(BundleRequest, request).calls
    checks.in_range(len(calls), 1, MAX_BUNDLED, "calls")

    async def reply_to(index: int, call: BundleRequest.Call) -> BundleResponse.Reply:
        try:
            # The bundle's come last, so that a call cannot say where it is from.
            response = await answer(call.path, call.request, [*_metadata_of(call), *metadata])
        except PostroomError as refusal:
            return BundleResponse.Reply(index=index, status=refusal.to_status())
        return BundleResponse.Reply(index=index, response=response)

    running = {asyncio.create_task(reply_to(*each)) for each in enumerate(calls)}
    try:
        while running:
            done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            ready = [task.result() for task in done]
            while ready:
                sizes = [(count, each.ByteSize()) for count, each in enumerate(ready, start=1)]
                count = last_that_fits(sizes, MAX_RPC_BYTES // 2)
                yield BundleResponse(replies=ready[:count]).SerializeToString()
                del ready[:count]
    finally:
        for task in running:
            task.cancel()


def _metadata_of(call: BundleRequest.Call) -> list[tuple[str, str]]:
    """Held to the rules that gRPC has for a call of its own."""
    pairs = list(call.metadata.items())
    text = "".join(map("".join, pairs))
    if len(text) > _MAX_METADATA or not (text.isascii() and text.isprintable()):
        raise InvalidField(f"must be printable ASCII, in {_MAX_METADATA} bytes", "metadata")
    return pairs
