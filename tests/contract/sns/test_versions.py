"""A message goes to the subscriptions as they stood when it was published."""

import asyncio
import json

import pytest

from sns_service import relay
from tests.contract.sns.support import (
    FIFO,
    LostReply,
    create_queue,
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
    unsubscribe,
    update_subscription,
    update_topic,
)
from tests.harness.stack import Stack


@pytest.mark.parametrize("page", [None, 2], ids=["one page", "several pages"])
async def test_changes_made_while_the_relay_is_stuck_touch_only_later_messages(
    stack, monkeypatch, page
):
    if page:
        monkeypatch.setattr(relay, "_VERSIONS_PER_STEP", page)
    await create_topic(stack)
    leaver, fussy, steady = [await subscribe_new_queue(stack, name) for name in "abc"]
    await stack.stop("delivery")

    await publish(stack, "1")
    await unsubscribe(stack, leaver)
    await subscribe_new_queue(stack, "joiner")
    await publish(stack, "2")
    await update_subscription(stack, fussy, filter_policy='{"wanted": ["yes"]}')
    await publish(stack, "3")
    await publish(stack, "4", attributes={"wanted": {"data_type": "String", "text": "yes"}})
    await update_subscription(stack, fussy, reset=["filter_policy"])
    await subscribe(stack, leaver.endpoint)
    await publish(stack, "5")
    await delete_topic(stack)
    await create_topic(stack)
    await subscribe(stack, steady.endpoint)
    await publish(stack, "6")
    await stack.start("delivery")
    await restart(stack, "sns")

    got = {name: "".join(sorted(await delivered(stack, name))) for name in (*"abc", "joiner")}
    assert got == {"a": "15", "b": "1245", "c": "123456", "joiner": "2345"}


async def test_a_late_message_has_the_form_and_dead_letter_queue_that_it_was_published_with(stack):
    await create_topic(stack)
    for name in ("first-dead", "second-dead"):
        await create_queue(stack, name)
    subscription = await subscribe(
        stack, queue_arn("missing"), dead_letter_queue_arn=queue_arn("first-dead")
    )
    await stack.stop("delivery")

    await publish(stack, "raw")
    await update_subscription(
        stack, subscription, raw_delivery=False, dead_letter_queue_arn=queue_arn("second-dead")
    )
    await publish(stack, "SHA-1")
    await update_topic(stack, signature_version=2)
    await publish(stack, "SHA-256")
    await update_topic(stack, signature_version=1)
    await stack.start("delivery")
    await restart(stack, "sns")

    assert await delivered(stack, "first-dead") == ["raw"]
    envelopes = map(json.loads, await take(stack, "second-dead"))
    versions = {each["Message"]: each["SignatureVersion"] for each in envelopes}
    assert versions == {"SHA-1": "1", "SHA-256": "2"}
    left = await rows_left(stack, "sns")
    assert left["subscription_versions"] == 1 and "outbox_entries" not in left
    assert await rows_left(stack, "delivery") == {}


async def test_changes_that_race_with_publishers_lose_repeat_and_reorder_nothing(stack):
    await create_topic(stack, "news.fifo", **FIFO)
    subscription = await subscribe_new_queue(stack, "inbox.fifo", "news.fifo")
    numbers = {}

    async def publisher(name):
        for count in range(10):
            (sent,) = await publish(stack, f"{name}{count}", topic="news.fifo")
            numbers[f"{name}{count}"] = sent.sequence_number

    async def meddler():
        for count in range(15):
            await update_subscription(
                stack, subscription, dead_letter_queue_arn=queue_arn(f"{count}.fifo")
            )

    await asyncio.gather(meddler(), *map(publisher, "abcd"))

    assert await delivered(stack, "inbox.fifo") == sorted(numbers, key=numbers.get)


async def test_a_topic_that_widens_while_a_hand_over_is_in_doubt_repeats_nothing(
    stack, monkeypatch
):
    monkeypatch.setattr(relay, "_VERSIONS_PER_STEP", 2)
    await create_topic(stack)
    # The history shows each delivery to a missing queue, and so would show a repeat.
    subscriptions = [await subscribe(stack, queue_arn(name)) for name in "abcde"]
    await intercept_calls(stack, "sns", lost := LostReply(sender_hears=True))
    (first,) = await publish(stack, "first")
    await lost.happened.wait()

    await unsubscribe(stack, subscriptions[3])
    late = await subscribe(stack, queue_arn("late"))
    (second,) = await publish(stack, "second")
    await restart(stack, "sns")
    await stack.settle()

    after = [*subscriptions[:3], subscriptions[4], late]
    for sent, expected in ((first, subscriptions), (second, after)):
        events = await stack.history("delivery", sent.message_id)
        assert sorted(each.resource_arn for each in events) == sorted(each.arn for each in expected)


async def test_the_largest_message_reaches_each_subscriber_of_a_topic_wider_than_a_page(tmp_path):
    async with Stack(tmp_path) as stack:
        await create_topic(stack, "t" * 256)
        await asyncio.gather(
            *(subscribe(stack, queue_arn(f"{n:080}"), "t" * 256) for n in range(500))
        )
        await subscribe_new_queue(stack, "last", "t" * 256)

        (sent,) = await publish(stack, "m" * 256 * 1024, topic="t" * 256)

        assert await delivered(stack, "last") == ["m" * 256 * 1024]
        events = await stack.history("delivery", sent.message_id)
        assert len(events) == len({each.resource_arn for each in events}) == 500
