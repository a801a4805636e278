"""A trigger that is asked for what it cannot do, and one whose cancellation is lost."""

import asyncio
from contextlib import suppress

import pytest

from delivery_service.functions import triggers
from delivery_service.providers import Providers
from postroom.api.sqs.v1 import service_pb2 as api
from postroom.kit import config
from tests.harness.stack import Stack

TRIGGER = """
[functions.work]
handler = "handlers:on_batch"
[[triggers]]
queue = "jobs"
function = "work"
"""


@pytest.mark.parametrize("key", ["filter", "filter_criteria", "FilterCriteria"])
def test_a_filter_on_a_trigger_is_refused_by_name(tmp_path, key):
    path = tmp_path / "postroom.toml"
    path.write_text(f'{TRIGGER}{key} = {{ body = ["a"] }}')
    with pytest.raises(config.ConfigError, match=rf"triggers\[1\]\.{key}: is not a known key"):
        config.load(path, Providers)


async def test_a_trigger_stops_though_its_call_swallows_the_cancellation(tmp_path, monkeypatch):
    """As a grpc.aio call does, when it completes at that very moment."""
    steps, is_asking = [], asyncio.Event()

    async def swallow_once(trigger, wait):
        steps.append(wait)
        is_asking.set()
        with suppress(*[asyncio.CancelledError] if len(steps) == 1 else []):
            await asyncio.Future()
        return True

    monkeypatch.setattr(triggers.Trigger, "_step", swallow_once)
    (tmp_path / "postroom.toml").write_text(TRIGGER)
    async with Stack(tmp_path, config=tmp_path / "postroom.toml") as stack:
        await stack.queues.CreateQueue(api.CreateQueueRequest(name="jobs"))
        await is_asking.wait()

    assert len(steps) == 1
