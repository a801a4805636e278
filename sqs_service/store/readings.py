"""Counts of messages. Each reads an index, and is bounded."""

from typing import NamedTuple

from postroom.kit.database import Transaction
from sqs_service.queue import Queue
from sqs_service.store.messages import NEVER

GLANCE = 200
# The two ways to be hidden. Each is also the condition of an index.
IN_FLIGHT = "receive_count > 0"
DELAYED = "receive_count = 0 AND visible_at > sent_at"


class Glance(NamedTuple):
    """A queue's counts, of which `in_flight` and `delayed` stop at GLANCE."""

    arn: str
    backlog_id: int
    size: int
    in_flight: int
    delayed: int
    first_sent_at: float | None


class Ageing(NamedTuple):
    arn: str
    backlog_id: int
    settings: bytes
    first_sent_at: float | None


_QUEUES = "FROM queues JOIN backlogs ON backlogs.id = queues.backlog_id"
_HIDDEN = "FROM messages WHERE backlog_id = $1 AND visible_at > $2"
_ITS_MESSAGES = "FROM messages WHERE messages.backlog_id = backlogs.id"
_FIRST_SENT_AT = f"(SELECT sent_at {_ITS_MESSAGES} AND +sent_at > 0 ORDER BY sent_at LIMIT 1)"
_GLANCES = f"""SELECT arn, backlogs.id, size,
    (SELECT count(*) FROM (SELECT 1 {_ITS_MESSAGES} AND visible_at > $1
        AND {IN_FLIGHT} LIMIT {GLANCE}) AS in_flight),
    (SELECT count(*) FROM (SELECT 1 {_ITS_MESSAGES} AND visible_at > $1
        AND {DELAYED} LIMIT {GLANCE}) AS delayed),
    {_FIRST_SENT_AT} {_QUEUES}"""
_AGEING = f"""SELECT arn, backlogs.id, settings, {_FIRST_SENT_AT}
    {_QUEUES} WHERE arn > $1 AND size > 0 AND due_at <= $2 ORDER BY arn LIMIT $3"""


async def glances(tx: Transaction, bounds: tuple[str, str, str, int], now: float) -> list[Glance]:
    """`bounds` are the first ARN, one past the last, one to leave out, and how many to give."""
    rows = await tx.fetch(
        f"{_GLANCES} WHERE arn >= $2 AND arn < $3 AND arn <> $4 ORDER BY arn LIMIT $5", now, *bounds
    )
    return list(map(Glance._make, rows))


async def glance(tx: Transaction, queue: Queue, now: float) -> Glance:
    row = await tx.fetch_one(f"{_GLANCES} WHERE arn = $2", now, queue.arn)
    # On PostgreSQL, another call may have deleted it just now.
    return Glance(*row) if row else Glance(queue.arn, queue.backlog_id, 0, 0, 0, None)


async def count_in_flight(tx: Transaction, backlog_id: int, now: float) -> int:
    count: int = await tx.fetch_value(f"SELECT count(*) {_HIDDEN} AND {IN_FLIGHT}", backlog_id, now)
    return count


async def count_hidden(
    tx: Transaction, backlog_id: int, state: str, after: float, about: int
) -> tuple[int, float | None]:
    """Count the next messages to become visible after a time. If there are more, say from when."""
    hidden = f"{_HIDDEN} AND {state}"
    end: float | None = await tx.fetch_value(
        f"SELECT visible_at {hidden} ORDER BY visible_at LIMIT 1 OFFSET $3",
        backlog_id,
        after,
        about,
    )
    count: int = await tx.fetch_value(
        f"SELECT count(*) {hidden} AND visible_at <= $3", backlog_id, after, end or NEVER
    )
    return count, end


async def ageing(tx: Transaction, after: str, then: float, limit: int) -> list[Ageing]:
    """Queues that hold messages, and that the sweeper will have looked at by then."""
    return list(map(Ageing._make, await tx.fetch(_AGEING, after, then, limit)))


async def count_sent_by(tx: Transaction, backlog_id: int, sent_by: float, most: int) -> int:
    count: int = await tx.fetch_value(
        "SELECT count(*) FROM (SELECT 1 FROM messages WHERE +sent_at > 0"
        " AND backlog_id = $1 AND sent_at <= $2 ORDER BY sent_at LIMIT $3) AS old",
        backlog_id,
        sent_by,
        most,
    )
    return count
