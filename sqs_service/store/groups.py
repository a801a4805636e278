"""The message_groups table. A group's turn is the time when it can next yield a message.

Groups are added with the last statements, as their messages are. Were one added sooner, a delete
that shared the commit would find it empty and remove it.
"""

from postroom.kit.database import Transaction
from postroom.kit.database.statements import load_statements

SQL = load_statements(__file__)


async def in_turn(tx: Transaction, backlog_id: int, by: float, limit: int) -> dict[str, float]:
    """Groups whose turn comes by that time, with the time of each, the earliest first."""
    return dict(await tx.fetch(SQL["in_turn"], backlog_id, by, limit))


async def add_if_new(tx: Transaction, backlog_id: int, turns: dict[str, float]) -> None:
    await tx.last.execute_many(SQL["add_if_new"], [(backlog_id, *turn) for turn in turns.items()])


async def add_or_bring_forward(tx: Transaction, backlog_id: int, turns: dict[str, float]) -> None:
    rows = [(backlog_id, *turn) for turn in turns.items()]
    await tx.last.execute_many(SQL["bring_forward"], rows)


async def bring_turns_forward(
    tx: Transaction, backlog_id: int, group_ids: set[str], to: float
) -> None:
    await tx.execute_many(SQL["bring_forward"], [(backlog_id, each, to) for each in group_ids])


async def set_turns(tx: Transaction, backlog_id: int, turns: dict[str, float]) -> None:
    await tx.execute_many(SQL["set_turn"], [(backlog_id, *turn) for turn in turns.items()])


async def delete(tx: Transaction, backlog_id: int, group_ids: list[str]) -> None:
    await tx.execute(SQL["delete"], backlog_id, group_ids)
