"""Assembles the delivery service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from delivery_service.destinations.registry import Destinations
from delivery_service.dispatch import Dispatcher
from delivery_service.envelopes import Envelopes
from delivery_service.servicer import DeliveryServicer
from delivery_service.store import lanes
from postroom.kit.process import Process
from postroom.kit.runtime import open_runtime
from postroom.kit.scheduler import Scheduler
from postroom.kit.serving import serving

# A subscriber that hangs occupies one of these until it times out.
_LANES_AT_ONCE = 256


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    async with open_runtime(process, "delivery") as runtime:
        envelopes = Envelopes(runtime)
        destinations = Destinations(process, envelopes)
        dispatcher = Dispatcher(runtime, destinations)
        servicers = [DeliveryServicer(runtime, destinations, envelopes)]
        schedulers = [Scheduler(runtime, lanes.TABLE, dispatcher.step, _LANES_AT_ONCE)]
        async with serving(process, runtime, servicers, schedulers):
            yield
