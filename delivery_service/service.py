"""Assembles the delivery service."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from delivery_service.destinations.registry import Destinations
from delivery_service.dispatch import Dispatcher
from delivery_service.envelopes import Envelopes
from delivery_service.providers import Providers
from delivery_service.servicer import DeliveryServicer
from delivery_service.store import lanes
from delivery_service.web import WebClient
from postroom.kit import config
from postroom.kit.process import Process
from postroom.kit.runtime import open_runtime
from postroom.kit.scheduler import Scheduler
from postroom.kit.serving import serving

# A subscriber that hangs occupies one of these until it times out.
_LANES_AT_ONCE = 256


@asynccontextmanager
async def serve(process: Process) -> AsyncIterator[None]:
    providers = config.load(process.options.config, Providers)
    async with open_runtime(process, "delivery") as runtime, AsyncExitStack() as stack:
        envelopes = Envelopes(runtime, providers.http.certificate_url)
        web = await stack.enter_async_context(aclosing(WebClient(providers.http.ca_bundle)))
        destinations = Destinations(process, runtime, providers, envelopes, web)
        stack.push_async_callback(destinations.aclose)
        dispatcher = Dispatcher(runtime, destinations)
        servicers = [DeliveryServicer(runtime, destinations, envelopes)]
        schedulers = [Scheduler(runtime, lanes.TABLE, dispatcher.step, _LANES_AT_ONCE)]
        async with serving(process, runtime, servicers, schedulers):
            yield
