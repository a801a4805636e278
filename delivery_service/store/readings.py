"""Counts for metrics. Each reads an index, and stops at a limit."""

from postroom.kit.database import Transaction

_PENDING = """SELECT name, (SELECT count(*) FROM (SELECT 1 FROM deliveries
        WHERE lane_id = lanes.id ORDER BY due_at, id LIMIT $1) AS pending)
    FROM lanes ORDER BY due_at LIMIT $2"""


async def pending_by_lane(tx: Transaction, most: int, lanes: int) -> list[tuple[str, int]]:
    """Of the lanes that are due soonest. A lane exists only while it has something to do."""
    return await tx.fetch(_PENDING, most, lanes)
