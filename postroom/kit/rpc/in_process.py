"""A gRPC channel to a service on the same event loop.

In Python, a call over a socket costs several times as much as the work that it asks for. This
channel skips the socket and keeps the rest: messages are serialized, so the two sides share no
object; the handler runs in its own task with empty context variables; and errors, deadlines and
the size limit are gRPC's.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

import grpc

from postroom.kit.errors import PostroomError, rpc_error
from postroom.kit.identity import Metadata
from postroom.kit.rpc.methods import MAX_RPC_BYTES, Method

Serializer = Callable[[Any], bytes]
Deserializer = Callable[[bytes], Any]


class InProcessChannel:
    """The part of grpc.aio.Channel that generated stubs use."""

    def __init__(self) -> None:
        # Empty while the service is not running.
        self.methods: dict[str, Method] = {}

    def unary_unary(
        self,
        path: str,
        request_serializer: Serializer,
        response_deserializer: Deserializer,
        **_: object,
    ) -> Callable[..., Any]:
        async def call(
            request: Any, *, timeout: float | None = None, metadata: Metadata = ()
        ) -> Any:
            handling = self._find(path).unary(_limited(request_serializer(request)), metadata)
            task = asyncio.get_running_loop().create_task(handling, context=contextvars.Context())
            try:
                if timeout is None:
                    response = await task
                else:
                    async with asyncio.timeout(timeout):
                        response = await task
            except (PostroomError, TimeoutError) as error:
                raise _as_rpc_error(error) from None
            return response_deserializer(_limited(response))

        return call

    def unary_stream(
        self,
        path: str,
        request_serializer: Serializer,
        response_deserializer: Deserializer,
        **_: object,
    ) -> Callable[..., Any]:
        def call(request: Any, *, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            encoded = _limited(request_serializer(request))
            return self._stream(path, encoded, response_deserializer, timeout, metadata)

        return call

    def stream_stream(
        self,
        path: str,
        request_serializer: Serializer,
        response_deserializer: Deserializer,
        **_: object,
    ) -> Callable[..., Any]:
        def call(
            requests: AsyncIterable[Any], *, timeout: float | None = None, metadata: Metadata = ()
        ) -> Any:
            encoded = (_limited(request_serializer(each)) async for each in requests)
            return self._stream(path, encoded, response_deserializer, timeout, metadata)

        return call

    def _find(self, path: str) -> Method:
        if not self.methods:
            raise rpc_error(grpc.StatusCode.UNAVAILABLE, "the service is not running")
        if path not in self.methods:
            raise rpc_error(grpc.StatusCode.UNIMPLEMENTED, "Method not found!")
        return self.methods[path]

    async def _stream(
        self,
        path: str,
        requests: bytes | AsyncIterable[bytes],
        decode: Deserializer,
        timeout: float | None,
        metadata: Metadata,
    ) -> AsyncIterator[Any]:
        # One slot, so that a caller who stops reading holds the handler back, as a socket would.
        pipe: asyncio.Queue[bytes | Exception | None] = asyncio.Queue(1)
        responses = self._find(path).stream(requests, metadata)

        async def handle() -> None:
            try:
                async with asyncio.timeout(timeout), aclosing(responses):
                    async for response in responses:
                        await pipe.put(response)
            except (PostroomError, TimeoutError) as error:
                await pipe.put(_as_rpc_error(error))
            await pipe.put(None)

        task = asyncio.create_task(handle(), context=contextvars.Context())
        try:
            while (item := await pipe.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield decode(_limited(item))
        finally:
            task.cancel()


def _limited(message: bytes) -> bytes:
    if len(message) > MAX_RPC_BYTES:
        details = f"Received message larger than max ({len(message)} vs. {MAX_RPC_BYTES})"
        raise rpc_error(grpc.StatusCode.RESOURCE_EXHAUSTED, details)
    return message


def _as_rpc_error(error: PostroomError | TimeoutError) -> grpc.aio.AioRpcError:
    if isinstance(error, TimeoutError):
        return rpc_error(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
    return rpc_error(error.code, str(error), error.to_status())
