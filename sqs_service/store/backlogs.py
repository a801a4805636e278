"""The backlogs table, which is also the sweeper's schedule."""

from typing import NamedTuple

from postroom.kit.database import Transaction

TABLE = "backlogs"


class Backlog(NamedTuple):
    queue_arn: str
    last_position: int
    discarded_at: float | None


async def create(tx: Transaction, queue_arn: str, due_at: float) -> int:
    backlog_id: int = await tx.fetch_value(
        "INSERT INTO backlogs (queue_arn, due_at) VALUES ($1, $2) RETURNING id", queue_arn, due_at
    )
    return backlog_id


async def lock(tx: Transaction, backlog_id: int) -> None:
    await tx.lock(TABLE, "id", backlog_id)


async def read_locked(tx: Transaction, backlog_id: int) -> Backlog | None:
    row = await tx.fetch_one(
        "SELECT queue_arn, last_position, discarded_at FROM backlogs WHERE id = $1 FOR UPDATE",
        backlog_id,
    )
    return Backlog(*row) if row else None


async def lock_sources_of(tx: Transaction, dead_letter_arn: str) -> None:
    await tx.fetch(
        "SELECT 1 FROM queues JOIN backlogs ON backlogs.id = backlog_id"
        " WHERE dead_letter_arn = $1 ORDER BY arn FOR UPDATE OF backlogs",
        dead_letter_arn,
    )


async def resize(tx: Transaction, backlog_id: int, by: int) -> None:
    await tx.execute_last("UPDATE backlogs SET size = size + $2 WHERE id = $1", backlog_id, by)


async def note_tenants(tx: Transaction, backlog_id: int) -> None:
    await tx.execute("UPDATE backlogs SET has_tenants = 1 WHERE id = $1", backlog_id)


async def set_last_position(tx: Transaction, backlog_id: int, position: int) -> None:
    await tx.execute("UPDATE backlogs SET last_position = $2 WHERE id = $1", backlog_id, position)


async def set_due(tx: Transaction, backlog_id: int, due_at: float) -> None:
    await tx.execute("UPDATE backlogs SET due_at = $2 WHERE id = $1", backlog_id, due_at)


async def bring_due_forward(tx: Transaction, backlog_id: int, due_at: float) -> None:
    await tx.execute(
        "UPDATE backlogs SET due_at = LEAST(due_at, $2) WHERE id = $1", backlog_id, due_at
    )


async def discard(tx: Transaction, backlog_id: int, now: float) -> None:
    await tx.execute(
        "UPDATE backlogs SET discarded_at = $2, due_at = $2 WHERE id = $1", backlog_id, now
    )


async def was_discarded_since(tx: Transaction, queue_arn: str, since: float) -> bool:
    found = await tx.fetch(
        "SELECT 1 FROM backlogs WHERE queue_arn = $1 AND discarded_at > $2 LIMIT 1",
        queue_arn,
        since,
    )
    return bool(found)


async def delete(tx: Transaction, backlog_id: int) -> None:
    await tx.execute("DELETE FROM backlogs WHERE id = $1", backlog_id)
