"""The lanes table, which is the dispatcher's schedule."""

from collections.abc import Iterable
from typing import NamedTuple

from postroom.kit.database import Transaction

TABLE = "lanes"


class Lane(NamedTuple):
    id: int
    name: str
    held_until: float


async def make_due(tx: Transaction, names: Iterable[str], now: float) -> list[int]:
    """Open lanes if need be, and have each worked on as soon as it is not held."""
    rows = await tx.fetch_many(
        "INSERT INTO lanes (name, due_at) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE"
        " SET due_at = GREATEST(lanes.held_until, LEAST(lanes.due_at, $2)) RETURNING id",
        [(name, now) for name in names],
    )
    return [lane_id for (lane_id,) in rows]


async def lock(tx: Transaction, lane_id: int) -> Lane | None:
    row = await tx.fetch_one(
        "SELECT id, name, held_until FROM lanes WHERE id = $1 FOR UPDATE", lane_id
    )
    return Lane(*row) if row else None


async def set_due(tx: Transaction, lane_id: int, held_until: float, due_at: float) -> None:
    await tx.execute(
        "UPDATE lanes SET held_until = $2, due_at = $3 WHERE id = $1", lane_id, held_until, due_at
    )


async def delete(tx: Transaction, lane_id: int) -> None:
    await tx.execute("DELETE FROM lanes WHERE id = $1", lane_id)
