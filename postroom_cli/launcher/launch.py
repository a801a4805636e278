"""A server's life: check, start, announce, wait for a signal, stop."""

import asyncio
import gc
import os
import resource
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import AsyncExitStack, closing, suppress
from typing import TYPE_CHECKING

from postroom.kit.database.opening import lock_data_folder
from postroom.kit.options import Options
from postroom.kit.telemetry.logs import configure_logging
from postroom_cli.launcher import START_ORDER, banner, exposure, ports

if TYPE_CHECKING:
    from postroom_cli.launcher.declared import DeclaredResources


def everything(options: Options, split: bool, supervised: bool) -> None:
    async def run() -> None:
        stop = _stop_requested(supervised)
        async with AsyncExitStack() as stack:
            before_gateway = stack.enter_context(closing(resources)).write if resources else None
            if split:
                from postroom_cli.launcher.supervisor import supervise

                process_ids = await stack.enter_async_context(supervise(options, before_gateway))
            else:
                from postroom_cli.launcher.hosting import host

                await stack.enter_async_context(
                    host(options, START_ORDER, START_ORDER, before_gateway)
                )
                process_ids = {}
            changes = await resources.finish() if resources else []
            await _announce_and_wait(banner.for_everything(options, process_ids, changes), stop)

    configure_logging()
    resources = _declared_resources(options)
    exposure.check(options)
    ports.check_free(options, START_ORDER)
    with lock_data_folder(options.data_dir, "postroom"):
        _run(run())


def one(options: Options, service: str, supervised: bool) -> None:
    from postroom_cli.launcher.hosting import host

    async def run() -> None:
        stop = _stop_requested(supervised)
        async with host(options, [service], in_process=()):
            await _announce_and_wait(banner.for_one(options, service, has_resources), stop)

    configure_logging()
    # A supervisor has checked the file for its children, and applies it.
    has_resources = not supervised and _declared_resources(options) is not None
    exposure.check(options)
    ports.check_free(options, [service])
    _run(run())


def _declared_resources(options: Options) -> "DeclaredResources | None":
    """Check the whole of postroom.toml. A server that declares nothing loads none of this."""
    if options.config is None:
        return None
    from postroom_cli import configuration

    if (declarations := configuration.check(options.config)) is None:
        return None
    from postroom_cli.launcher.declared import DeclaredResources

    return DeclaredResources(declarations, options)


def _run(main: Coroutine[None, None, None]) -> None:
    import uvloop

    # Each waiting poll is a socket, and the usual soft limit allows only a thousand.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(main)


async def _announce_and_wait(announcement: str, stop: asyncio.Event) -> None:
    # What start-up made is there for good, so the garbage collector need never look at it again.
    gc.freeze()
    print(announcement, flush=True)
    await stop.wait()


def _stop_requested(supervised: bool) -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)

    def watch_parent() -> None:
        # The pipe closes when the parent ends, even by SIGKILL.
        while os.read(sys.stdin.fileno(), 1024):
            pass
        with suppress(RuntimeError):  # The loop has closed already.
            loop.call_soon_threadsafe(stop.set)

    if supervised:
        threading.Thread(target=watch_parent, daemon=True).start()
    return stop
