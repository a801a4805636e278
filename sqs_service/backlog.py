"""Putting messages into a queue and taking them out.

Every path goes through here, so that the queue's size, its groups' turns and the receives that
wait on it stay in step with its messages. The queue's backlog must be locked.
"""

import time
from collections.abc import Sequence

from postroom.api.sqs.v1.message_pb2 import Message
from postroom.aws.conventions import queued
from postroom.kit.database import hand_overs
from postroom.kit.rpc import MAX_RPC_BYTES
from postroom.kit.telemetry.tracing import Span
from sqs_service.operation import QueueOperation
from sqs_service.store import backlogs, groups, messages
from sqs_service.store.messages import NEVER, NewRow, Row

# Leaves room in a reply for a receipt handle and the like beside each of 1,000 messages.
MAX_BYTES_AT_ONCE = MAX_RPC_BYTES - 256 * 1024


def new_row(
    op: QueueOperation, message: Message, span: Span, delay: float, origin_id: str | None
) -> NewRow:
    """Encrypt a message, with `span` as the parent of whatever happens to it next."""
    span.write(message.trace)
    traceparent, traced_at = (span.traceparent, time.time()) if span.sampled else (None, None)
    if span.sampled:
        span.set(queued(op.queue.arn, origin_id, delay))
    return NewRow(
        op.queue.backlog_id,
        message.group_id,
        op.now + delay,
        op.now,
        0,
        op.now,
        message.id,
        traceparent,
        traced_at,
        origin_id,
        op.keys.encrypt(message.SerializeToString(), op.queue.behaviour.key_name),
    )


async def reserve_positions(op: QueueOperation, count: int) -> range:
    """Positions for the sequence numbers of a FIFO queue's next messages."""
    earliest = hand_overs.next_position(0, op.now)
    end = await backlogs.advance_position(op.tx, op.queue.backlog_id, earliest, count)
    return range(end - count, end)


async def renumber(op: QueueOperation, arriving: list[Message]) -> None:
    """Number messages that come to a FIFO queue from another. None of them is a duplicate."""
    if op.queue.behaviour.fifo:
        positions = await reserve_positions(op, len(arriving))
        for message, position in zip(arriving, positions, strict=True):
            message.sequence_number = hand_overs.sequence_number(position)
            message.deduplication_id = message.id


async def add(op: QueueOperation, rows: Sequence[NewRow]) -> None:
    if not rows:
        return
    tx, queue = op.tx, op.queue
    await messages.insert(tx, rows)
    await backlogs.resize(tx, queue.backlog_id, len(rows))
    turns: dict[str, float] = {}
    for row in rows:
        if row.visible_at < turns.get(row.group_id, NEVER):
            turns[row.group_id] = row.visible_at
    op.wake(queue.arn, min(turns.values()))
    turns.pop("", None)
    if turns and queue.behaviour.fifo:
        # A group that exists already takes its turn from its head, which these are behind.
        await groups.add_if_new(tx, queue.backlog_id, turns)
    elif turns:
        if not queue.has_tenants:
            await backlogs.note_tenants(tx, queue.backlog_id)
        await groups.add_or_bring_forward(tx, queue.backlog_id, turns)


async def remove(
    op: QueueOperation, ids: list[int], message_ids: list[str] | None = None
) -> Sequence[Sequence[str]]:
    """Gives the group id, message id, traceparent and origin of each that was still there."""
    removed = await messages.delete(op.tx, op.queue.backlog_id, ids, message_ids)
    if removed:
        await backlogs.resize(op.tx, op.queue.backlog_id, -len(removed))
        if group_ids := {row[0] for row in removed if row[0]}:
            await requeue_groups(op, group_ids)
    return removed


async def requeue_groups(op: QueueOperation, group_ids: set[str], served: bool = False) -> None:
    """Work out the next turn of groups whose messages changed.

    One that has just been `served` goes to the back of the line. Any other keeps its place, or a
    consumer that went on extending one of its messages would starve the rest.
    """
    tx, backlog_id, now = op.tx, op.queue.backlog_id, op.runtime.clock.now()
    read = messages.heads_visible_at if op.queue.behaviour.fifo else messages.first_visible_at
    ready_at = await read(tx, backlog_id, group_ids)
    if moved := {group: max(at, now) for group, at in ready_at.items() if served or at > now}:
        await groups.set_turns(tx, backlog_id, moved)
    if staying := ready_at.keys() - moved:
        await groups.bring_turns_forward(tx, backlog_id, staying, now)
    if emptied := group_ids - ready_at.keys():
        await groups.delete(tx, backlog_id, list(emptied))
    if ready_at:
        op.wake(op.queue.arn, min(ready_at.values()))


async def next_available_at(op: QueueOperation) -> float | None:
    queue = op.queue
    times: list[float] = []
    if not queue.behaviour.fifo:
        times += (await messages.first_visible_at(op.tx, queue.backlog_id, [""])).values()
    if queue.behaviour.fifo or queue.has_tenants:
        times += (await groups.in_turn(op.tx, queue.backlog_id, NEVER, limit=1)).values()
    return min(times, default=None)


def that_fit(rows: list[Row], wanted_bytes: int = MAX_BYTES_AT_ONCE) -> list[Row]:
    """The first rows, up to the one that reaches `wanted_bytes`, and no more than a reply holds."""
    total = 0
    for count, row in enumerate(rows):
        if count and (total >= wanted_bytes or total + row.size > MAX_BYTES_AT_ONCE):
            return rows[:count]
        total += row.size
    return rows


async def decrypt(op: QueueOperation, rows: list[Row]) -> dict[Row, Message]:
    """Each row's message, leaving out any that another transaction has just deleted."""
    payloads = await messages.payloads(op.tx, rows)
    present = [row for row in rows if row.id in payloads]
    return {row: Message.FromString(op.keys.decrypt(payloads[row.id])) for row in present}
