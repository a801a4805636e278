"""An ASGI application on a port, inside an event loop that it shares with other services."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import uvicorn

from console_service.limits import LimitedProtocol
from postroom.kit.security import tls

_GRACE_AT_STOP = 3
# Longer than the minute for which SDKs keep an idle connection, so that the client closes first.
_KEEP_ALIVE = 75


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, to see whether it should stop."""
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the launcher, which stops the services in order."""
        yield


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=4096)


@asynccontextmanager
async def serve_http(
    host: str, port: int, app: Callable[..., Any], tls_dir: Path | None
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=LimitedProtocol,
        ws="none",
        ssl_certfile=tls_dir / tls.CERTIFICATE if tls_dir else None,
        ssl_keyfile=tls_dir / tls.KEY if tls_dir else None,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=_GRACE_AT_STOP,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listen(host, port)]))
    try:
        yield
    finally:
        server.stopping.set()
        await task
