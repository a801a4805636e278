"""The attempts table."""

from collections.abc import Sequence

from postroom.kit.database import Transaction


async def insert(tx: Transaction, ids_and_records: Sequence[tuple[str, bytes]], kept: int) -> None:
    await tx.execute_many(
        "INSERT INTO attempts (message_id, record) VALUES ($1, $2)", ids_and_records
    )
    await tx.execute(
        "DELETE FROM attempts WHERE id = ANY(ARRAY(SELECT id FROM attempts"
        " WHERE id <= (SELECT max(id) FROM attempts) - $1 FOR UPDATE SKIP LOCKED))",
        kept,
    )


async def newest_first(tx: Transaction, message_id: str, limit: int) -> list[bytes]:
    rows = await tx.fetch(
        "SELECT record FROM attempts WHERE message_id = $1 ORDER BY id DESC LIMIT $2",
        message_id,
        limit,
    )
    return [record for (record,) in rows]
