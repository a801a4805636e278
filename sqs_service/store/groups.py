"""The message_groups table."""

from postroom.kit.database import Transaction

_BY_TURN = "FROM message_groups WHERE +turn_at > 0 AND backlog_id = $1"


async def whose_turn_has_come(
    tx: Transaction, backlog_id: int, now: float, limit: int
) -> dict[str, float]:
    """Groups that can yield a message, with the time of their turn, the longest waiting first."""
    rows = await tx.fetch(
        f"SELECT group_id, turn_at {_BY_TURN} AND turn_at <= $2 ORDER BY turn_at LIMIT $3",
        backlog_id,
        now,
        limit,
    )
    return dict(rows)


async def next_turn_at(tx: Transaction, backlog_id: int) -> float | None:
    turn_at: float | None = await tx.fetch_value(
        f"SELECT turn_at {_BY_TURN} ORDER BY turn_at LIMIT 1", backlog_id
    )
    return turn_at


async def add_if_new(tx: Transaction, backlog_id: int, turns: dict[str, float]) -> None:
    await tx.execute_many(
        "INSERT INTO message_groups VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        [(backlog_id, *turn) for turn in turns.items()],
    )


async def bring_turns_forward(tx: Transaction, backlog_id: int, turns: dict[str, float]) -> None:
    await tx.execute_many(
        "INSERT INTO message_groups VALUES ($1, $2, $3) ON CONFLICT (group_id, backlog_id)"
        " DO UPDATE SET turn_at = $3 WHERE message_groups.turn_at > $3",
        [(backlog_id, *turn) for turn in turns.items()],
    )


async def set_turn(tx: Transaction, backlog_id: int, group_id: str, turn_at: float) -> None:
    await tx.execute(
        "UPDATE message_groups SET turn_at = $3 WHERE backlog_id = $1 AND group_id = $2",
        backlog_id,
        group_id,
        turn_at,
    )


async def delete(tx: Transaction, backlog_id: int, group_ids: list[str]) -> None:
    await tx.execute(
        "DELETE FROM message_groups WHERE backlog_id = $1 AND group_id = ANY($2)",
        backlog_id,
        group_ids,
    )
