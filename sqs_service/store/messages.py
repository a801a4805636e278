"""The messages table."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

from msgspec import Struct

from postroom.kit.database import Transaction
from postroom.kit.database.statements import load_statements

SQL = load_statements(__file__)
NEVER = float("inf")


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
    trail: str | None = None


async def insert(tx: Transaction, rows: Sequence[NewRow]) -> None:
    await tx.last.execute_many(SQL["insert"], rows)


async def available(
    tx: Transaction, backlog_id: int, now: float, group_id: str, limit: int
) -> list[Row]:
    return list(starmap(Row, await tx.fetch(SQL["available"], backlog_id, group_id, now, limit)))


async def head_of_group(tx: Transaction, backlog_id: int, group_id: str, limit: int) -> list[Row]:
    return list(starmap(Row, await tx.fetch(SQL["head_of_group"], backlog_id, group_id, limit)))


async def oldest(
    tx: Transaction, backlog_id: int, limit: int, sent_by: float = NEVER, visible_by: float = NEVER
) -> list[Row]:
    found = await tx.fetch(SQL["oldest"], backlog_id, sent_by, visible_by, limit)
    return list(starmap(Row, found))


async def sent_after(
    tx: Transaction, backlog_id: int, after: tuple[float, int], limit: int, sent_by: float = NEVER
) -> list[Row]:
    """`after` is a send time, and a row id that decides among messages of that very time."""
    return list(starmap(Row, await tx.fetch(SQL["sent_after"], backlog_id, *after, sent_by, limit)))


async def by_ids(tx: Transaction, backlog_id: int, ids: list[int]) -> dict[int, Row]:
    return {row[0]: Row(*row) for row in await tx.fetch(SQL["by_ids"], backlog_id, ids)}


async def payloads(tx: Transaction, rows: list[Row]) -> dict[int, bytes]:
    by_id = {row.id: row.small_payload for row in rows if row.small_payload}
    if len(by_id) < len(rows):
        by_id.update(await tx.fetch(SQL["payloads"], [r.id for r in rows if r.id not in by_id]))
    return by_id


async def trails(tx: Transaction, ids: list[int]) -> dict[int, list[str]]:
    """The names of the queues that have dead-lettered each message."""
    return {row_id: (trail or "").split() for row_id, trail in await tx.fetch(SQL["trails"], ids)}


async def lease(tx: Transaction, ids: list[int], now: float, until: float) -> None:
    await tx.later.execute(SQL["lease"], ids, now, until)


async def uncount_receive(tx: Transaction, row: Row) -> None:
    await tx.execute(SQL["set_receive_count"], row.id, row.receive_count - 1)


async def hide_until(tx: Transaction, visible_at_by_id: dict[int, float]) -> None:
    await tx.execute_many(SQL["hide_until"], list(visible_at_by_id.items()))


async def delete(
    tx: Transaction, backlog_id: int, ids: list[int], message_ids: list[str] | None = None
) -> Sequence[Sequence[str]]:
    """Gives the group id, message id, traceparent and origin of each that was still there."""
    if message_ids is None:
        return await tx.fetch(SQL["delete"], backlog_id, ids)
    return await tx.fetch(SQL["delete_if_same"], backlog_id, ids, message_ids)


async def first_visible_at(
    tx: Transaction, backlog_id: int, group_ids: Iterable[str]
) -> dict[str, float]:
    """When any message of each group is next visible. Groups without messages are left out."""
    rows = [(backlog_id, each) for each in group_ids]
    return dict(await tx.fetch_many(SQL["first_visible_at"], rows))


async def heads_visible_at(
    tx: Transaction, backlog_id: int, group_ids: Iterable[str]
) -> dict[str, float]:
    """The same, for only the message of each group that was sent first."""
    rows = [(backlog_id, each) for each in group_ids]
    return dict(await tx.fetch_many(SQL["head_visible_at"], rows))
