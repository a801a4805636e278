"""PostgreSQL, with a schema for each service and a pooled connection for each block.

Blocks run side by side at READ COMMITTED, so one that reads a row and then acts on it must lock
it with FOR UPDATE.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import asyncpg

from postroom.kit.database.interface import Database, Row, Transaction
from postroom.kit.errors import InvalidField, StartupError, StorageFull, Unavailable

_POOL_SIZE = 16
# A service that was killed holds its lock until PostgreSQL notices the closed socket.
_LOCK_PATIENCE = "3s"
_UNREACHABLE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
)


class PostgresDatabase(Database):
    def __init__(self, pool: "asyncpg.Pool[Any]", owner: "asyncpg.Connection[Any]") -> None:
        self._pool = pool
        self._owner = owner

    @classmethod
    async def connect(cls, url: str, service: str) -> "PostgresDatabase":
        schema = f"postroom_{service}"
        try:
            owner = await asyncpg.connect(url, timeout=10)
        except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise StartupError(f"Cannot connect to PostgreSQL: {error}") from None
        try:
            await owner.execute(f"SET lock_timeout = '{_LOCK_PATIENCE}'")
            await owner.execute("SELECT pg_advisory_lock(hashtext($1))", schema)
            await owner.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        except asyncpg.PostgresError as error:
            await owner.close()
            if isinstance(error, asyncpg.LockNotAvailableError):
                raise StartupError(f"Another {service} service is using this database.") from None
            raise StartupError(f"Cannot set up the schema {schema}: {error}") from None
        # Every statement is written for an index. Left to its statistics, which on a queue are
        # always stale, the planner would keep the scan it chose while a table was empty.
        settings = {
            "search_path": schema,
            "enable_seqscan": "off",
            "enable_bitmapscan": "off",
            "jit": "off",
        }
        pool = await asyncpg.create_pool(
            url, min_size=1, max_size=_POOL_SIZE, server_settings=settings, reset=_keep_session
        )
        return cls(pool, owner)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        try:
            connection = await self._pool.acquire()
            block = _Block(connection)
            try:
                await connection.execute("BEGIN")
                yield block
            except BaseException:
                await asyncio.shield(self._roll_back(connection))
                raise
            await asyncio.shield(self._commit(connection, block.callbacks))
        except asyncpg.DiskFullError as error:
            raise StorageFull("the database's disk is full, so nothing was stored") from error
        except asyncpg.CharacterNotInRepertoireError as error:
            raise InvalidField("a name cannot hold the NUL character") from error
        except _UNREACHABLE as error:
            raise Unavailable(f"the database did not finish the call: {error}") from error

    async def _commit(self, connection: Any, callbacks: list[Callable[[], object]]) -> None:
        try:
            # COMMIT after a failed statement rolls back, and says so only in its status.
            if await connection.execute("COMMIT") != "COMMIT":
                raise RuntimeError("a transaction block went on after a statement failed")
        finally:
            await self._pool.release(connection)
        for callback in callbacks:
            callback()

    async def _roll_back(self, connection: Any) -> None:
        try:
            await connection.execute("ROLLBACK")
        finally:
            await self._pool.release(connection)

    async def aclose(self) -> None:
        await self._pool.close()
        await self._owner.close()


class _Block(Transaction):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.callbacks: list[Callable[[], object]] = []

    async def fetch(self, sql: str, *args: object) -> list[Row]:
        rows: list[Row] = await self._connection.fetch(sql, *args)
        return rows

    async def execute(self, sql: str, *args: object) -> None:
        await self._connection.execute(sql, *args)

    async def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        await self._connection.executemany(sql, rows)

    def after_commit(self, callback: Callable[[], object]) -> None:
        self.callbacks.append(callback)


async def _keep_session(connection: object) -> None:
    """Blocks leave nothing in a session, so the pool need not spend a round trip resetting it."""
