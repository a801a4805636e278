"""Methods on a port, with gRPC's standard health and reflection services."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from postroom.kit.capacity import MAX_CONNECTIONS, Capacity
from postroom.kit.errors import InvalidField, PostroomError, Throttled, Unsupported, quoted
from postroom.kit.identity import PEER_IP
from postroom.kit.rpc import unbundling
from postroom.kit.rpc.methods import MAX_RPC_BYTES, Method
from postroom.kit.security import tls
from postroom.kit.security.authentication import Authenticator

# Each of the gateway's connections may be a long poll here, and other clients need room too.
MAX_CALLS = 15_000
MAX_STREAMS = 1_000
# For a call's one request to arrive in full.
PATIENCE = 20.0
_GRACE_AT_STOP = 3.0
_OPTIONS = (
    # Otherwise two servers share a port, in silence.
    ("grpc.so_reuseport", 0),
    # Clients ping during a long poll, which gRPC would by default take for abuse.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.max_receive_message_length", MAX_RPC_BYTES),
    ("grpc.max_allowed_incoming_connections", MAX_CONNECTIONS),
    ("grpc.server_handshake_timeout_ms", 20_000),
    # A client whose connection has no call reconnects when it needs to. Pings find a dead one.
    ("grpc.max_connection_idle_ms", 300_000),
    ("grpc.keepalive_time_ms", 60_000),
    # By default gRPC sheds calls once 1,000 wait to be picked up, as a burst of long polls may.
    ("grpc.server.max_pending_requests", 20_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
)

Context = grpc.aio.ServicerContext[Any, Any]


@asynccontextmanager
async def serve_grpc(
    address: str, methods: list[Method], authenticator: Authenticator, tls_dir: Path | None = None
) -> AsyncIterator[None]:
    server = grpc.aio.server(options=_OPTIONS)
    load = _Load()
    bundles = _bundle_handler(methods, authenticator, load)
    services = {unbundling.CONTRACT.full_name: {"Bundle": bundles}}
    for method in methods:
        services.setdefault(method.service, {})[method.name] = _handler(method, load)
    for service, handlers in services.items():
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])

    checks = health.aio.HealthServicer()
    for service in services:
        await checks.set(service, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    if tls_dir:
        server.add_secure_port(address, tls.for_grpc(tls_dir))
    else:
        server.add_insecure_port(address)
    await server.start()
    try:
        yield
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE_AT_STOP)


class _Load:
    """What one server has under way. gRPC's own limit on calls would not say why it refuses."""

    def __init__(self) -> None:
        self._calls = self._streams = 0
        self._capacity = Capacity()

    @contextmanager
    def counting(self, is_stream: bool = False) -> Iterator[None]:
        if self._calls >= MAX_CALLS or (is_stream and self._streams >= MAX_STREAMS):
            raise Throttled(f"a service takes {MAX_CALLS} calls, {MAX_STREAMS} of them streams")
        self._calls += 1
        self._streams += is_stream
        try:
            yield
        finally:
            self._calls -= 1
            self._streams -= is_stream

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        try:
            if not self._capacity.take(size, size):
                raise Throttled("the service is holding as much as it can; try again soon")
            yield
        finally:
            self._capacity.held -= size


def _metadata(context: Context) -> list[Any]:
    # A peer is written "ipv4:127.0.0.1:50000" or "ipv6:%5B::1%5D:50000".
    peer_ip = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    return [*(context.invocation_metadata() or ()), (PEER_IP, peer_ip)]


def _handler(method: Method, load: _Load) -> "grpc.RpcMethodHandler[Any, Any]":
    """Every method is served as if it took a stream, or gRPC would wait for its request forever."""

    async def handle(requests: Any, context: Context) -> bytes | None:
        try:
            with load.counting(method.gives_stream):
                if not method.takes_stream:
                    requests = await _only_request(context)
                with load.holding(0 if method.takes_stream else len(requests)):
                    if not method.gives_stream:
                        return await method.unary(requests, _metadata(context))
                    await _write_all(context, method.stream(requests, _metadata(context)))
        except PostroomError as refusal:
            await _refuse(context, refusal)
        return None

    if method.gives_stream:
        return grpc.stream_stream_rpc_method_handler(handle)
    return grpc.stream_unary_rpc_method_handler(handle)


def _bundle_handler(
    methods: list[Method], authenticator: Authenticator, load: _Load
) -> "grpc.RpcMethodHandler[Any, Any]":
    unary = {each.path: each for each in methods if not each.gives_stream}

    async def answer(path: str, request: bytes, metadata: Iterable[Any]) -> bytes:
        if path not in unary:
            raise Unsupported(f"this service has no unary method {quoted(path)}")
        with load.counting():
            return await unary[path].unary(request, metadata)

    async def handle(_: Any, context: Context) -> None:
        try:
            with load.counting():
                bundle, metadata = await _only_request(context), _metadata(context)
                authenticator.admit("BundleService/Bundle", dict(metadata))
                with load.holding(len(bundle)):
                    await _write_all(context, unbundling.replies(answer, bundle, metadata))
        except PostroomError as refusal:
            await _refuse(context, refusal)

    return grpc.stream_stream_rpc_method_handler(handle)


async def _write_all(context: Context, responses: AsyncGenerator[bytes, None]) -> None:
    async with aclosing(responses):
        async for response in responses:
            await context.write(response)


async def _refuse(context: Context, refusal: PostroomError) -> None:
    # That fails if the call is over already, as it is when the client has gone.
    with suppress(grpc.aio.InternalError):
        await context.abort(refusal.code, str(refusal), refusal.to_trailers())


async def _only_request(context: Context) -> bytes:
    try:
        async with asyncio.timeout(PATIENCE):
            request = await context.read()
    except TimeoutError:
        raise Throttled(f"a request must arrive within {PATIENCE:g} seconds") from None
    if not isinstance(request, bytes):
        raise InvalidField("the call ended without a request")
    return request
