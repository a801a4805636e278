"""Replaying a FIFO topic's archive to one subscription.

The subscription gets no live messages meanwhile. They land in the archive, where the replay
reaches them in their turn, and it goes live in the same transaction that finds no more. So nothing
is missed, repeated or out of order.
"""

from postroom.api.sns.v1.subscription_pb2 import Subscription
from postroom.kit.clock import to_seconds
from postroom.kit.database import Transaction
from postroom.kit.runtime import Runtime
from sns_service import outbox, routing, subscription_settings
from sns_service.filters import Candidate
from sns_service.store import archive, subscriptions, topics
from sns_service.store.subscriptions import State, Stored
from sns_service.topic import Topic

_MESSAGES_PER_STEP = 200
_BYTES_PER_STEP = 4 * 1024 * 1024
# An envelope gives its time to the millisecond, and a replay that ends at that time includes it.
_END_INCLUDES = 0.001


async def start_if_pending(tx: Transaction, runtime: Runtime, subscription: Stored) -> None:
    record, now = subscription.record, runtime.clock.now()
    if (
        record.replay_state == Subscription.REPLAY_STATE_PENDING
        and subscription.state is State.CONFIRMED
    ):
        # A message's position is never below its time in microseconds.
        start = min(now, max(0, to_seconds(record.settings.replay_policy.start_time)))
        position = int(start * 1e6) - 1
        await archive.schedule_replay(tx, subscription.id, subscription.topic_id, position, now)
        runtime.wake_once_visible(tx, archive.REPLAYS, now)


async def archive_changed(tx: Transaction, runtime: Runtime, topic_id: int, now: float) -> None:
    """Wake the replays that have caught up and are waiting for their end to come."""
    if await archive.make_replays_due(tx, topic_id, now):
        runtime.wake_once_visible(tx, archive.REPLAYS, now)


async def step(runtime: Runtime, subscription_id: int) -> None:
    """The scheduler's work for one replay."""
    async with runtime.db.transaction() as tx:
        now = runtime.clock.now()
        unlocked = await subscriptions.find_by_id(tx, now, subscription_id)
        topic = await topics.lock_by_id(tx, unlocked.topic_id) if unlocked else None
        subscription = await subscriptions.find_by_id(tx, now, subscription_id)
        position = await archive.replay_position(tx, subscription_id)
        if not (
            topic
            and subscription
            and position is not None
            and subscription.record.replay_state in routing.REPLAYING
        ):
            await archive.end_replay(tx, subscription_id)
            return
        state = await _copy_some(tx, runtime, topic, subscription, position)
        if state not in routing.REPLAYING:
            await archive.end_replay(tx, subscription_id)
        if state != subscription.record.replay_state:
            subscription.record.replay_state = state
            await routing.save(tx, subscription)


async def _copy_some(
    tx: Transaction, runtime: Runtime, topic: Topic, subscription: Stored, position: int
) -> Subscription.ReplayState.ValueType:
    now, settings = runtime.clock.now(), subscription.record.settings
    archive_start = topic.archive_start(now)
    if archive_start is None:
        return Subscription.REPLAY_STATE_FAILED
    policy = settings.replay_policy
    start = max(archive_start, to_seconds(policy.start_time))
    end = to_seconds(policy.end_time) + _END_INCLUDES if policy.HasField("end_time") else None
    completes_at = start if end is None else end

    found = await archive.after(tx, topic.id, position, _MESSAGES_PER_STEP, _BYTES_PER_STEP)
    found = [each for each in found if end is None or each.published_at < end]
    if not found and completes_at <= now:
        return Subscription.REPLAY_STATE_COMPLETED

    rules, notifications = subscription_settings.filter_of(settings), []
    for each in found:
        notification = outbox.unseal(runtime, each.payload)
        notification.replayed = True
        is_filtered_out = rules and rules.mismatch(
            Candidate(notification.body, notification.attributes)
        )
        if each.published_at >= start and not is_filtered_out:
            notifications.append(notification)
    await outbox.append_for(
        tx, runtime, topic.id, routing.target_of(subscription.record), notifications
    )
    position, due_at = (found[-1].position, now) if found else (position, completes_at)
    await archive.schedule_replay(tx, subscription.id, topic.id, position, due_at)
    return Subscription.REPLAY_STATE_IN_PROGRESS
