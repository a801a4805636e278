"""Clearing away dead rows, of which a queue's table is nearly all made.

Each received or deleted message leaves an entry at the front of an index, and every later receive
steps over it until a vacuum. Autovacuum comes once a minute at most, by which time a busy queue's
receives read hundreds of pages each. So a service also vacuums its own tables.
"""

import asyncio
import logging
import time
from typing import Any

import asyncpg

logger = logging.getLogger(__name__)

_DEAD_ROWS = 10_000
_LEAST_REST = 2.0
# A large table takes longer, and must not keep the database busy with nothing else.
_REST_FOR_EACH_SECOND = 10


async def keep_vacuuming(pool: "asyncpg.Pool[Any]", schema: str) -> None:
    took = 0.0
    while True:
        await asyncio.sleep(max(_LEAST_REST, took * _REST_FOR_EACH_SECOND))
        started = time.monotonic()
        try:
            for (table,) in await pool.fetch(
                "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace($1)"
                " AND relkind = 'r' AND pg_stat_get_dead_tuples(oid) >= $2",
                schema,
                _DEAD_ROWS,
            ):
                # If another replica is at it already, this does nothing.
                await pool.execute(f'VACUUM (SKIP_LOCKED, TRUNCATE false) "{table}"')
        except Exception as error:
            # The peers' session reports an outage, and autovacuum makes up for what is missed.
            logger.debug("Cannot vacuum %s: %s", schema, error)
        took = time.monotonic() - started
