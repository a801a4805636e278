"""The moves table."""

from postroom.api.sqs.v1.move_pb2 import Move
from postroom.kit.database import Transaction

TABLE = "moves"


async def insert(tx: Transaction, move: Move, due_at: float) -> None:
    await tx.execute(
        "INSERT INTO moves (source_arn, record, due_at) VALUES ($1, $2, $3)",
        move.source_arn,
        move.SerializeToString(),
        due_at,
    )


async def lock(tx: Transaction, row_id: int) -> Move | None:
    record = await tx.fetch_value(
        "SELECT record FROM moves WHERE id = $1 AND due_at IS NOT NULL FOR UPDATE", row_id
    )
    return Move.FromString(record) if record else None


async def save(tx: Transaction, row_id: int, move: Move, due_at: float | None) -> None:
    await tx.execute(
        "UPDATE moves SET record = $2, due_at = $3 WHERE id = $1",
        row_id,
        move.SerializeToString(),
        due_at,
    )


async def newest_first(tx: Transaction, source_arn: str) -> dict[int, Move]:
    rows = await tx.fetch(
        "SELECT id, record FROM moves WHERE source_arn = $1 ORDER BY id DESC FOR UPDATE", source_arn
    )
    return {row_id: Move.FromString(record) for row_id, record in rows}


async def active_sources(tx: Transaction) -> list[str]:
    rows = await tx.fetch("SELECT source_arn FROM moves WHERE due_at IS NOT NULL")
    return [arn for (arn,) in rows]


async def delete(tx: Transaction, row_ids: list[int]) -> None:
    await tx.execute("DELETE FROM moves WHERE id = ANY($1)", row_ids)
