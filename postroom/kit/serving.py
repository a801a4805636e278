"""Putting a service to work: its RPCs on a port and in the process, its schedulers running."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial

from postroom.kit.addresses import host_and_port
from postroom.kit.admin import AdminServicer
from postroom.kit.identity import Caller
from postroom.kit.inspection import Inspector
from postroom.kit.process import Process
from postroom.kit.rpc.methods import Call, Servicer, methods_of
from postroom.kit.rpc.server import serve_grpc
from postroom.kit.runtime import Runtime
from postroom.kit.scheduler import Background
from postroom.kit.telemetry.export import otlp_setting
from postroom.kit.telemetry.tracing import NO_SPAN


@asynccontextmanager
async def serving(
    process: Process,
    runtime: Runtime,
    servicers: Sequence[Servicer],
    schedulers: Sequence[Background],
    inspector: Inspector,
) -> AsyncIterator[None]:
    """`schedulers` come in the order that work flows through them."""
    admin = AdminServicer(runtime, schedulers, inspector)
    methods = methods_of([*servicers, admin], runtime.tracer, process.authenticator)
    runtime.metrics.rpcs.update({each.path.lstrip("/"): each.durations for each in methods})
    address = host_and_port(process.options.host, process.options.port_of(runtime.service))
    async with AsyncExitStack() as stack:
        for scheduler in schedulers:
            await stack.enter_async_context(scheduler)
        await stack.enter_async_context(
            serve_grpc(address, methods, process.authenticator, process.options.tls_dir)
        )
        await stack.enter_async_context(_exporting_metrics(runtime.service, admin))
        if channel := process.local_channels.get(runtime.service):
            channel.methods.update({method.path: method for method in methods})
            stack.callback(channel.methods.clear)
        # This runs first at the stop, so that long polls return and the server need not cut them.
        stack.callback(runtime.wakeups.close)
        yield


def _exporting_metrics(service: str, admin: AdminServicer) -> AbstractAsyncContextManager[None]:
    collector = otlp_setting("METRICS", "ENDPOINT")
    is_off = os.environ.get("OTEL_METRICS_EXPORTER") == "none"
    if not collector or is_off or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return nullcontext()
    from postroom.kit.telemetry.metrics_catalog import gather
    from postroom.kit.telemetry.metrics_export import exporting

    call = Call(Caller(), NO_SPAN)
    readers = partial(admin.get_metrics, call=call), partial(admin.get_meter, call=call)
    return exporting(service, collector, partial(gather, *readers))
