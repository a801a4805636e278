"""The messages table."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from msgspec import Struct

from postroom.kit.database import Transaction


class Row(Struct, frozen=True):
    """A message. A large payload is left out, and read only once the message has been chosen."""

    id: int
    group_id: str
    visible_at: float
    sent_at: float
    receive_count: int
    first_received_at: float
    message_id: str
    traceparent: str | None
    traced_at: float | None
    origin_id: str | None
    size: int
    small_payload: bytes | None

    @property
    def lineage(self) -> str:
        """The origin of whatever this message becomes."""
        return self.origin_id or self.message_id


class NewRow(NamedTuple):
    backlog_id: int
    group_id: str
    visible_at: float
    sent_at: float
    receive_count: int
    first_received_at: float
    message_id: str
    traceparent: str | None
    traced_at: float | None
    origin_id: str | None
    payload: bytes


_SELECT = f"""SELECT {", ".join(Row.__struct_fields__[:-2])}, length(payload),
    CASE WHEN length(payload) <= 2000 THEN payload END FROM messages"""
_INSERT = (
    f"INSERT INTO messages ({', '.join(NewRow._fields)})"
    " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"
)
# Each of these opens one index to a statement. The migration says why.
_BY_IDS = "WHERE backlog_id = $1 AND id = ANY($2)"
_BY_AGE = "WHERE +sent_at > 0 AND backlog_id = $1"
_BY_VISIBILITY = "WHERE +visible_at > 0 AND backlog_id = $1 AND group_id = $2"
# With `group_id = $2` the order would be by id alone, and PostgreSQL could walk the primary key.
_IN_GROUP_ORDER = """WHERE length(group_id) > 0 AND backlog_id = $1 AND group_id BETWEEN $2 AND $2
    ORDER BY group_id, id"""

_AVAILABLE = f"""{_SELECT} {_BY_VISIBILITY} AND visible_at <= $3
    ORDER BY visible_at, id LIMIT $4 FOR UPDATE SKIP LOCKED"""
_HEAD_OF_GROUP = f"{_SELECT} {_IN_GROUP_ORDER} LIMIT $3"
_OLDEST = f"""{_SELECT} {_BY_AGE} AND sent_at <= $2 AND visible_at <= $3
    ORDER BY sent_at, id LIMIT $4 FOR UPDATE SKIP LOCKED"""
_PEEK = f"{_SELECT} {_BY_AGE} AND sent_at > $2 ORDER BY sent_at, id LIMIT $3"
_LOCK = f"{_SELECT} {_BY_IDS} ORDER BY id FOR UPDATE"
_DELETE = f"DELETE FROM messages {_BY_IDS} RETURNING group_id, message_id, traceparent"

NEVER = float("inf")


async def insert(tx: Transaction, rows: Sequence[NewRow]) -> None:
    await tx.execute_many(_INSERT, rows)


async def available(
    tx: Transaction, backlog_id: int, group_id: str, now: float, limit: int
) -> list[Row]:
    """Claim a group's available messages, those that have been so for longest first."""
    return list(starmap(Row, await tx.fetch(_AVAILABLE, backlog_id, group_id, now, limit)))


async def head_of_group(tx: Transaction, backlog_id: int, group_id: str, limit: int) -> list[Row]:
    """A group's first messages in the order they were sent, whatever their state."""
    return list(starmap(Row, await tx.fetch(_HEAD_OF_GROUP, backlog_id, group_id, limit)))


async def oldest(
    tx: Transaction, backlog_id: int, limit: int, sent_by: float = NEVER, visible_by: float = NEVER
) -> list[Row]:
    """Claim the oldest messages."""
    return list(starmap(Row, await tx.fetch(_OLDEST, backlog_id, sent_by, visible_by, limit)))


async def peek(tx: Transaction, backlog_id: int, sent_after: float, limit: int) -> list[Row]:
    return list(starmap(Row, await tx.fetch(_PEEK, backlog_id, sent_after, limit)))


async def lock(tx: Transaction, backlog_id: int, ids: list[int]) -> dict[int, Row]:
    return {row[0]: Row(*row) for row in await tx.fetch(_LOCK, backlog_id, ids)}


async def payloads(tx: Transaction, rows: list[Row]) -> dict[int, bytes]:
    by_id = {row.id: row.small_payload for row in rows if row.small_payload}
    if len(by_id) < len(rows):
        large = [row.id for row in rows if not row.small_payload]
        by_id.update(await tx.fetch("SELECT id, payload FROM messages WHERE id = ANY($1)", large))
    return by_id


async def lease(tx: Transaction, ids: list[int], now: float, until: float) -> None:
    await tx.execute(
        "UPDATE messages SET visible_at = $3, receive_count = receive_count + 1,"
        " first_received_at = CASE receive_count WHEN 0 THEN $2 ELSE first_received_at END"
        " WHERE id = ANY($1)",
        ids,
        now,
        until,
    )


async def hide_until(tx: Transaction, visible_at_by_id: dict[int, float]) -> None:
    await tx.execute_many(
        "UPDATE messages SET visible_at = $2 WHERE id = $1", list(visible_at_by_id.items())
    )


async def change_delay(
    tx: Transaction, backlog_id: int, sent_after: float, delay: float
) -> set[str]:
    """Give messages that were never received a new delay, and name their groups."""
    rows = await tx.fetch(
        "UPDATE messages SET visible_at = sent_at + $3"
        f" {_BY_AGE} AND sent_at > $2 AND receive_count = 0 RETURNING group_id",
        backlog_id,
        sent_after,
        delay,
    )
    return {group_id for (group_id,) in rows}


async def delete(tx: Transaction, backlog_id: int, ids: list[int]) -> Sequence[Sequence[str]]:
    """Gives the group id, message id and traceparent of each message that was still there."""
    return await tx.fetch(_DELETE, backlog_id, ids)


async def first_visible_at(tx: Transaction, backlog_id: int, group_id: str) -> float | None:
    visible_at: float | None = await tx.fetch_value(
        f"SELECT visible_at FROM messages {_BY_VISIBILITY} ORDER BY visible_at LIMIT 1",
        backlog_id,
        group_id,
    )
    return visible_at


async def first_sent_at(tx: Transaction, backlog_id: int) -> float | None:
    sent_at: float | None = await tx.fetch_value(
        f"SELECT sent_at FROM messages {_BY_AGE} ORDER BY sent_at LIMIT 1", backlog_id
    )
    return sent_at


async def count_in_flight_by_group(
    tx: Transaction, backlog_id: int, now: float, sample: int
) -> dict[str, int]:
    """Counts among at most `sample` of the messages in flight, the most recently leased."""
    rows = await tx.fetch(
        "SELECT group_id, count(*) FROM (SELECT group_id FROM messages"
        "  WHERE backlog_id = $1 AND visible_at > $2 AND receive_count > 0"
        "  ORDER BY visible_at DESC LIMIT $3) AS in_flight GROUP BY group_id",
        backlog_id,
        now,
        sample,
    )
    return dict(rows)
