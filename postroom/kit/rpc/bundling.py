"""A channel that sends unary calls together when they are made together.

A call that has no company goes out as itself. `unbundling` is the other end.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import grpc

from postroom.api.common.v1.bundle_pb2 import BundleRequest
from postroom.api.common.v1.bundle_pb2_grpc import BundleServiceStub
from postroom.kit.errors import rpc_error_of
from postroom.kit.identity import Metadata
from postroom.kit.rpc.in_process import Deserializer, Serializer
from postroom.kit.rpc.methods import MAX_RPC_BYTES
from postroom.kit.rpc.unbundling import MAX_BUNDLED

# With room to spare for metadata.
_LARGEST_BUNDLED = MAX_RPC_BYTES // MAX_BUNDLED // 2
# The longest that a call waits for company, which it does only while an earlier one is still out.
_GATHERING = 0.005


class _Waiting(NamedTuple):
    path: str
    request: bytes
    metadata: Metadata
    timeout: float
    reply: asyncio.Future[bytes]


class BundlingChannel:
    """Not for long polls: a call that has gone out cannot be cancelled."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel
        self._bundles = BundleServiceStub(channel)
        self._waiting: list[_Waiting] = []
        self._sending: set[asyncio.Task[None]] = set()
        self._departure: asyncio.Handle | None = None
        self.unary_stream, self.stream_stream = channel.unary_stream, channel.stream_stream

    def unary_unary(
        self,
        path: str,
        request_serializer: Serializer,
        response_deserializer: Deserializer,
        **_: object,
    ) -> Callable[..., Any]:
        async def call(request: Any, *, timeout: float, metadata: Metadata = ()) -> Any:
            reply = asyncio.get_running_loop().create_future()
            self._add(_Waiting(path, request_serializer(request), metadata, timeout, reply))
            return response_deserializer(await reply)

        return call

    def _add(self, call: _Waiting) -> None:
        if len(call.request) > _LARGEST_BUNDLED:
            self._start([call])
            return
        self._waiting.append(call)
        if len(self._waiting) == MAX_BUNDLED:
            self._depart()
        elif self._departure is None:
            wait = _GATHERING if self._sending else 0
            self._departure = asyncio.get_running_loop().call_later(wait, self._depart)

    def _depart(self) -> None:
        if self._departure:
            self._departure.cancel()
        calls, self._waiting, self._departure = self._waiting, [], None
        if calls:
            self._start(calls)

    def _start(self, calls: list[_Waiting]) -> None:
        task = asyncio.create_task(self._send(calls))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def _send(self, calls: list[_Waiting]) -> None:
        try:
            await (self._alone(calls[0]) if len(calls) == 1 else self._together(calls))
        except Exception as error:
            for call in calls:
                _answer(call, error)
        finally:
            # gRPC cancels what is under way when its channel closes.
            for call in calls:
                call.reply.cancel()
        # Those that gathered meanwhile need wait no longer.
        self._depart()

    async def _alone(self, call: _Waiting) -> None:
        method: Callable[..., Any] = self._channel.unary_unary(call.path)
        _answer(call, await method(call.request, metadata=call.metadata, timeout=call.timeout))

    async def _together(self, calls: list[_Waiting]) -> None:
        bundle = BundleRequest()
        for call in calls:
            bundle.calls.add(path=call.path, metadata=dict(call.metadata), request=call.request)
        timeout = max(call.timeout for call in calls)
        async for response in self._bundles.Bundle(bundle, timeout=timeout):
            for reply in response.replies:
                outcome = rpc_error_of(reply.status) if reply.status else reply.response
                _answer(calls[reply.index], outcome)


def _answer(call: _Waiting, outcome: bytes | Exception) -> None:
    if call.reply.done():
        return
    if isinstance(outcome, bytes):
        call.reply.set_result(outcome)
    else:
        call.reply.set_exception(outcome)
