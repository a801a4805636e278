"""Counts for metrics. Each reads an index, and stops at a limit."""

from typing import NamedTuple

from postroom.kit.database import Transaction


class Depth(NamedTuple):
    arn: str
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
_ITS_MESSAGES = "FROM messages WHERE messages.backlog_id = backlogs.id"
_FIRST_SENT_AT = f"(SELECT sent_at {_ITS_MESSAGES} AND +sent_at > 0 ORDER BY sent_at LIMIT 1)"
_DEPTHS = f"""SELECT arn, size,
    (SELECT count(*) FROM (SELECT 1 {_ITS_MESSAGES} AND visible_at > $5
        AND receive_count > 0 LIMIT $6) AS in_flight),
    (SELECT count(*) FROM (SELECT 1 {_ITS_MESSAGES} AND visible_at > $5
        AND receive_count = 0 AND visible_at > sent_at LIMIT $6) AS delayed),
    {_FIRST_SENT_AT}
    {_QUEUES} WHERE arn >= $1 AND arn < $2 AND arn <> $3 ORDER BY arn LIMIT $4"""
_AGEING = f"""SELECT arn, backlogs.id, settings, {_FIRST_SENT_AT}
    {_QUEUES} WHERE arn > $1 AND size > 0 AND due_at <= $2 ORDER BY arn LIMIT $3"""


async def depths(
    tx: Transaction, bounds: tuple[str, str, str, int], now: float, most: int
) -> list[Depth]:
    return list(map(Depth._make, await tx.fetch(_DEPTHS, *bounds, now, most)))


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
