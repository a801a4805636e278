"""Assembles the topic service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from postroom.kit.process import Process
from postroom.kit.rpc.methods import Servicer
from postroom.kit.runtime import open_runtime
from postroom.kit.scheduler import Scheduler
from postroom.kit.serving import serving
from sns_service import housekeeping, replay
from sns_service.inspection import TopicInspector
from sns_service.locator import LocatorServicer
from sns_service.mobile.push_servicer import PushServicer
from sns_service.mobile.sms_servicer import SmsServicer
from sns_service.relay import Relay
from sns_service.servicer import TopicServicer
from sns_service.store import archive, outboxes, topics


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    async with open_runtime(process, "sns") as runtime:
        relay = Relay(runtime, process.channel("delivery"))
        schedulers = [
            Scheduler(runtime, archive.REPLAYS, partial(replay.step, runtime), concurrency=4),
            Scheduler(runtime, outboxes.TABLE, relay.step, concurrency=32),
            Scheduler(runtime, topics.TABLE, partial(housekeeping.step, runtime), concurrency=4),
        ]
        servicers: list[Servicer] = [
            TopicServicer(runtime),
            SmsServicer(runtime),
            PushServicer(runtime),
            LocatorServicer(runtime),
        ]
        async with serving(process, runtime, servicers, schedulers, TopicInspector(runtime)):
            yield
