"""What is published while a service is down, or goes down, arrives once and in order."""

import asyncio
import time
from itertools import pairwise

import pytest

from delivery_service import first_attempts
from postroom.api.admin.v1.service_pb2 import GetClockRequest, SettleRequest
from postroom.api.delivery.v1.service_pb2 import GetSigningCertificateRequest
from postroom.kit.scheduling import scheduler
from postroom.kit.timing.clock import DAY, MINUTE, to_seconds
from tests.contract.sns.support import (
    FIFO,
    UNSAMPLED,
    LostReply,
    connection_lost,
    create_topic,
    delete_topic,
    delivered,
    intercept_calls,
    publish,
    queue_arn,
    restart,
    rows_left,
    subscribe,
    subscribe_new_queue,
    take,
)

TOPIC = "news.fifo"


@pytest.mark.parametrize("down", ["delivery", "sqs"])
async def test_a_publish_outlasts_an_outage_and_its_topic_and_then_leaves_no_rows(stack, down):
    await create_topic(stack, TOPIC, **FIFO)
    await subscribe_new_queue(stack, "inbox.fifo", TOPIC)
    await subscribe(stack, queue_arn("never-confirms", "111111111111"), TOPIC)
    await stack.settle()
    await stack.stop(down)

    await publish(stack, "a", "b", topic=TOPIC, trace=UNSAMPLED)
    await delete_topic(stack, TOPIC)
    await stack.advance(MINUTE)
    await stack.start(down)
    await stack.advance(MINUTE)

    assert await take(stack, "inbox.fifo", wait=20) == ["a", "b"]
    await stack.settle()
    await stack.advance(MINUTE)
    assert await rows_left(stack, "sns") == await rows_left(stack, "delivery") == {}


@pytest.mark.parametrize("sender", ["sns", "delivery"])
async def test_a_hand_over_that_is_never_acknowledged_repeats_and_reorders_nothing(
    stack, monkeypatch, sender
):
    # With no grace, stopping a service kills it in the middle of its call.
    monkeypatch.setattr(scheduler, "_GRACE_AT_STOP", 0.01)
    await create_topic(stack, TOPIC, **FIFO)
    await subscribe_new_queue(stack, "inbox.fifo", TOPIC)

    for sender_hears in (False, True):
        await intercept_calls(stack, sender, lost := LostReply(sender_hears))
        await publish(stack, "1", "2", topic=TOPIC, trace=UNSAMPLED)
        await lost.happened.wait()
        await publish(stack, "3", topic=TOPIC)
        if sender == "delivery":
            await stack.admin["sns"].Settle(SettleRequest())
        await stack.stop(sender)

        assert await delivered(stack, "inbox.fifo") == ["1", "2"]
        await stack.advance(6 * MINUTE)
        assert "deduplication" not in await rows_left(stack, "sqs")
        await stack.start(sender)
        await publish(stack, "4", topic=TOPIC)

        assert await delivered(stack, "inbox.fifo") == ["3", "4"]
        await stack.advance(6 * MINUTE)


async def test_messages_that_an_outage_brings_together_are_not_taken_for_duplicates(stack):
    await create_topic(stack, TOPIC, **FIFO)
    await subscribe_new_queue(stack, "inbox.fifo", TOPIC)
    await stack.stop("sqs")

    for _ in range(2):
        await publish(stack, "tick", "tick", topic=TOPIC)
        await stack.advance(6 * MINUTE)
    await stack.start("sqs")
    await stack.advance(MINUTE)

    assert await take(stack, "inbox.fifo") == ["tick", "tick"]


async def test_retries_to_a_queue_follow_the_backoff_and_hold_back_later_messages(stack):
    await create_topic(stack, TOPIC, **FIFO)
    await subscribe_new_queue(stack, "inbox.fifo", TOPIC)
    times = []

    async def fail(request, send):
        clock = await stack.admin["delivery"].GetClock(GetClockRequest())
        times.append(time.time() + to_seconds(clock.offset))
        raise connection_lost()

    await intercept_calls(stack, "delivery", fail)
    await publish(stack, "first", topic=TOPIC)
    await stack.settle()
    assert len(times) >= 4

    delays = [1, 1, 1, 2, 4, 8, 16, 20, 20]
    for attempts, delay in enumerate(delays, start=5):
        await stack.advance(delay * 0.75)
        await publish(stack, f"after {attempts:02}", topic=TOPIC)
        await stack.settle()
        await stack.advance(delay * 0.25)
        assert len(times) >= attempts
    gaps = [later - earlier for earlier, later in pairwise(times[3:])]
    # Jitter takes up to a tenth off each.
    assert all(gap >= 0.9 * delay for gap, delay in zip(gaps, delays, strict=False)), gaps

    await restart(stack, "delivery")
    await stack.advance(DAY)
    assert await take(stack, "inbox.fifo") == ["first", *(f"after {n:02}" for n in range(5, 14))]


async def test_a_queue_that_hangs_or_fails_holds_up_its_topic_only_once(stack, monkeypatch):
    await create_topic(stack)
    for name in ("hangs", "fails", "healthy"):
        await subscribe_new_queue(stack, name)
    released = asyncio.Event()

    async def misbehave(request, send):
        if request.queue == queue_arn("hangs"):
            await released.wait()
        if request.queue == queue_arn("fails") and not released.is_set():
            raise connection_lost()
        return await send()

    await intercept_calls(stack, "delivery", misbehave)
    # Another first attempt after "a" would hold up the topic for longer than a receive waits.
    for body, timeout in ("a", 0.05), ("b", 300), ("c", 300):
        monkeypatch.setattr(first_attempts, "_TIMEOUT", timeout)
        await publish(stack, body)
        assert await take(stack, "healthy", wait=20) == [body]
    assert await take(stack, "hangs") == await take(stack, "fails") == []

    released.set()
    await stack.settle()
    await stack.advance(MINUTE)
    assert sorted(await take(stack, "hangs")) == sorted(await take(stack, "fails")) == list("abc")


async def test_the_signing_certificate_survives_a_restart(stack):
    before = await stack.delivery.GetSigningCertificate(GetSigningCertificateRequest())

    await restart(stack, "delivery")

    assert "BEGIN CERTIFICATE" in before.pem and "PRIVATE" not in before.pem
    assert await stack.delivery.GetSigningCertificate(GetSigningCertificateRequest()) == before
