"""Putting a service to work: its RPCs on a port and in the process, its schedulers running."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from postroom.kit.addresses import host_and_port
from postroom.kit.admin import AdminServicer
from postroom.kit.inspection import Inspector
from postroom.kit.process import Process
from postroom.kit.rpc.methods import Servicer, methods_of
from postroom.kit.rpc.server import serve_grpc
from postroom.kit.runtime import Runtime
from postroom.kit.scheduler import Background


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
    address = host_and_port(process.options.host, process.options.port_of(runtime.service))
    async with AsyncExitStack() as stack:
        for scheduler in schedulers:
            await stack.enter_async_context(scheduler)
        await stack.enter_async_context(serve_grpc(address, methods, process.options.tls_dir))
        if channel := process.local_channels.get(runtime.service):
            channel.methods.update({method.path: method for method in methods})
            stack.callback(channel.methods.clear)
        # This runs first at the stop, so that long polls return and the server need not cut them.
        stack.callback(runtime.wakeups.close)
        yield
