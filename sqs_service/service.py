"""Assembles the queue service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from postroom.kit.process import Process
from postroom.kit.runtime import open_runtime
from postroom.kit.scheduler import Scheduler
from postroom.kit.serving import serving
from sqs_service import redrive, retention
from sqs_service.inspection import QueueInspector
from sqs_service.locator import LocatorServicer
from sqs_service.servicer import QueueServicer
from sqs_service.store import backlogs, moves


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    async with open_runtime(process, "sqs") as runtime:
        schedulers = [
            Scheduler(runtime, moves.TABLE, partial(redrive.step, runtime), concurrency=4),
            Scheduler(runtime, backlogs.TABLE, partial(retention.sweep, runtime), concurrency=4),
        ]
        async with serving(
            process,
            runtime,
            [LocatorServicer(runtime), QueueServicer(runtime)],
            schedulers,
            QueueInspector(runtime),
        ):
            yield
