"""The few places where SQLite spells a statement differently from PostgreSQL."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

_LIST_PARAMETER = r"= ANY\(\?(\d+)\)"
# Text in brackets, with up to two more levels of them inside.
_BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"

_SPELLINGS = (
    (r"\$(\d+)", r"?\1"),
    # Written as an array, a subquery runs first and its rows are then found by index. Written with
    # IN, PostgreSQL may make it a join that walks the whole table.
    (rf"= ANY\(ARRAY({_BRACKETED})\)", r"IN \1"),
    # SQLite has one writer, so it needs no row locks.
    (r"FOR UPDATE( OF \w+)?( SKIP LOCKED)?", ""),
    (r"\bLEAST\(", "MIN("),
    (r"\bGREATEST\(", "MAX("),
    # Without AUTOINCREMENT, SQLite would reuse the id of a deleted row.
    (r"BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    (r"\bBYTEA\b", "BLOB"),
    (r'COLLATE "C"', "COLLATE BINARY"),
)


@cache
def for_sqlite(sql: str) -> tuple[str, tuple[int, ...], bool]:
    """The statement in SQLite's spelling, which arguments are lists, and if it only reads."""
    for pattern, replacement in _SPELLINGS:
        sql = re.sub(pattern, replacement, sql)
    lists = tuple({int(number) - 1 for number in re.findall(_LIST_PARAMETER, sql)})
    return sql, lists, sql.startswith("SELECT")


def spread_lists(sql: str, lists: tuple[int, ...], args: Sequence[Any]) -> tuple[str, list[Any]]:
    """SQLite has no arrays, so `= ANY(list)` becomes `IN (...)` with an argument for each item."""
    values = list(args)
    for position in lists:
        items, values[position] = values[position], None
        # Padded to a power of two with NULL, which matches nothing, so that there are few forms.
        places = 1 << max(0, len(items) - 1).bit_length()
        sql = _with_places(sql, position + 1, len(values) + 1, places)
        values += items
        values += [None] * (places - len(items))
    return sql, values


@cache
def _with_places(sql: str, parameter: int, first: int, count: int) -> str:
    places = ", ".join(f"?{number}" for number in range(first, first + count))
    return sql.replace(f"= ANY(?{parameter})", f"IN ({places})")
