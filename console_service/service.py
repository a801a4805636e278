"""Putting the console together. It is not traced, or each span it took would make another."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

from console_service.http_server import serve_http
from console_service.routes import Routes
from console_service.store import TraceStore
from postroom.kit.database.opening import lock_data_folder
from postroom.kit.process import Process


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    options = process.options
    with (
        lock_data_folder(options.data_dir, "console"),
        closing(TraceStore(options.data_dir / "console.db")) as store,
        ThreadPoolExecutor(1, "trace-store") as store_thread,
    ):
        app = Routes(store, store_thread).app
        async with serve_http(options.host, options.port_of("console"), app, options.tls_dir):
            yield
