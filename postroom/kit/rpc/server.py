"""Methods on a port, with gRPC's standard health and reflection services."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from postroom.kit.errors import PostroomError
from postroom.kit.identity import PEER_IP
from postroom.kit.rpc.methods import MAX_RPC_BYTES, Method
from postroom.kit.security import tls

_GRACE_AT_STOP = 3.0
_OPTIONS = (
    # Otherwise two servers share a port, in silence.
    ("grpc.so_reuseport", 0),
    # Clients ping during a long poll, which gRPC would by default take for abuse.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.max_receive_message_length", MAX_RPC_BYTES),
    # By default gRPC sheds calls once 1,000 wait to be picked up, as a burst of long polls may.
    ("grpc.server.max_pending_requests", 20_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
)

Context = grpc.aio.ServicerContext[Any, Any]


@asynccontextmanager
async def serve_grpc(
    address: str, methods: list[Method], tls_dir: Path | None = None
) -> AsyncIterator[None]:
    server = grpc.aio.server(options=_OPTIONS)
    services = sorted({method.service for method in methods})
    for service in services:
        handlers = {each.name: _handler(each) for each in methods if each.service == service}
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


def _metadata(context: Context) -> list[Any]:
    # A peer is written "ipv4:127.0.0.1:50000" or "ipv6:%5B::1%5D:50000".
    peer_ip = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    return [*(context.invocation_metadata() or ()), (PEER_IP, peer_ip)]


def _handler(method: Method) -> "grpc.RpcMethodHandler[Any, Any]":
    async def unary(request: bytes, context: Context) -> bytes:
        try:
            return await method.unary(request, _metadata(context))
        except PostroomError as error:
            await context.abort(error.code, str(error), error.to_trailers())

    async def stream(requests: Any, context: Context) -> None:
        try:
            responses = method.stream(requests, _metadata(context))
            async with aclosing(responses):
                async for response in responses:
                    await context.write(response)
        except PostroomError as error:
            await context.abort(error.code, str(error), error.to_trailers())

    if method.takes_stream:
        return grpc.stream_stream_rpc_method_handler(stream)
    if method.gives_stream:
        return grpc.unary_stream_rpc_method_handler(stream)
    return grpc.unary_unary_rpc_method_handler(unary)
