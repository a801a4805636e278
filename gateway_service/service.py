"""Assembles the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gateway_service.app import Gateway
from postroom.kit.http_server import serve_http
from postroom.kit.process import Process


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    gateway = Gateway(process)
    async with serve_http(process.options.host, process.options.port_of("gateway"), gateway):
        try:
            yield
        finally:
            # Long polls return empty at once, so that the server need not wait for them.
            gateway.backends.stopping.set_result(None)
