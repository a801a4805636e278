"""Which messages a receive gets: in strict order on a FIFO queue, and fairly on a standard one."""

from itertools import takewhile

from postroom.kit.database import Transaction
from sqs_service.queue import Queue
from sqs_service.store import groups, messages
from sqs_service.store.messages import Row

# As in SQS, a tenant is noisy when it has at least this many messages in flight, and this share.
_NOISY_COUNT = 30
_NOISY_SHARE = 0.1
_MOST_NOISY_TENANTS = 10
# Shares are judged on a sample, so that a receive costs no more when very many are in flight.
_IN_FLIGHT_SAMPLE = 1000


async def choose(tx: Transaction, queue: Queue, now: float, limit: int) -> list[Row]:
    if queue.behaviour.fifo:
        return await _in_group_order(tx, queue, now, limit)
    return await _fairly(tx, queue, now, limit)


async def _in_group_order(tx: Transaction, queue: Queue, now: float, limit: int) -> list[Row]:
    """As much as possible from one group, then the next. A group stops at a hidden message."""
    chosen: list[Row] = []
    for group_id in await groups.whose_turn_has_come(tx, queue.backlog_id, now, limit):
        head = await messages.head_of_group(tx, queue.backlog_id, group_id, limit - len(chosen))
        chosen += takewhile(lambda row: row.visible_at <= now, head)
        if len(chosen) == limit:
            break
    return chosen


async def _fairly(tx: Transaction, queue: Queue, now: float, limit: int) -> list[Row]:
    """Quiet tenants first, taking turns. A group is a tenant, and so is a message with no group."""
    loners = await messages.available(tx, queue.backlog_id, "", now, limit)
    turns = await groups.whose_turn_has_come(tx, queue.backlog_id, now, limit + _MOST_NOISY_TENANTS)
    if not turns:
        return loners

    in_flight = await messages.count_in_flight_by_group(
        tx, queue.backlog_id, now, _IN_FLIGHT_SAMPLE
    )
    total = sum(in_flight.values())
    # The order is by noise, then by round, so that each tenant has one before any has two, and
    # then by who has waited longest for a turn.
    ranked = [((0, 0, row.visible_at), row) for row in loners]
    quiet_tenants = 0
    for group_id, turn_at in turns.items():
        count = in_flight.get(group_id, 0)
        noise = count if count >= _NOISY_COUNT and count > _NOISY_SHARE * total else 0
        # Each quiet tenant ahead of this one takes at least one of the places.
        rows = await messages.available(tx, queue.backlog_id, group_id, now, limit - quiet_tenants)
        ranked += [((noise, round, turn_at), row) for round, row in enumerate(rows)]
        quiet_tenants += bool(rows) and not noise
        if quiet_tenants == limit:
            break
    return [row for _, row in sorted(ranked)[:limit]]
