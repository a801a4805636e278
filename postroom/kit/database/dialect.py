"""The few places where SQLite spells a statement differently from PostgreSQL."""

import re
from functools import cache

_LIST_PARAMETER = r"= ANY\(\$(\d+)\)"

_SPELLINGS = (
    # SQLite has no arrays, so a list travels as JSON.
    (_LIST_PARAMETER, r"IN (SELECT value FROM json_each($\1))"),
    (r"\$(\d+)", r"?\1"),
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
def for_sqlite(sql: str) -> tuple[str, tuple[int, ...]]:
    """The statement in SQLite's spelling, and the positions of the arguments that are lists."""
    lists = tuple({int(number) - 1 for number in re.findall(_LIST_PARAMETER, sql)})
    for pattern, replacement in _SPELLINGS:
        sql = re.sub(pattern, replacement, sql)
    return sql, lists
