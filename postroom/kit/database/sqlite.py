"""SQLite with group commit.

Syncing to disk is the slow part of a write, so requests that arrive together share one sync. Each
runs its `async with db.transaction()` block on the event loop, inside one SQLite transaction that
the first of them opens. That is committed once they have all run, and only then does any of them
leave its block.

A block that raises after it has written is undone by rolling everything back and repeating the
others' writes. That is rare, whereas a savepoint would make every block copy the pages it touches.

Blocks that only read, and blocks that raise, wait for the commit too. They may have seen another
block's rows, and must not report what is not yet durable.
"""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import apsw

from postroom.kit.database import service_state
from postroom.kit.database.dialect import for_sqlite, spread_lists
from postroom.kit.database.interface import Database
from postroom.kit.database.peers import Peers
from postroom.kit.database.reserve import Reserve
from postroom.kit.database.sqlite_space import Space
from postroom.kit.database.transaction import Row, Transaction
from postroom.kit.errors import StorageFull, Unavailable
from postroom.kit.timing.clock import TIME_REACHED, Clock

_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;  -- NORMAL would lose the last commits in a power cut
    PRAGMA fullfsync = ON;  -- a plain fsync on macOS leaves the data in the drive's cache
    PRAGMA temp_store = MEMORY;  -- where statements keep their undo pages
    PRAGMA secure_delete = OFF;  -- payloads are encrypted, so freed pages need no wiping
    PRAGMA journal_size_limit = 33554432;
"""
# A group is committed once this many turns of the event loop have brought no new block. That is
# how many a request takes to get from its socket, through coalescing, to its block. While requests
# come one at a time, a group waits only for a long poll that it has woken.
_QUIET_TURNS, _QUIET_TURNS_ALONE = 8, 1
_LONGEST_GATHER = 0.005
# A commit records the time if it was last recorded longer ago than this.
_TIME_RECORDED_WITHIN = 0.1
_IDLE_LOOK_EVERY = 1.0
_MOST_CACHED = 1024
_DISK_IS_FULL = "the disk is full"


@dataclass
class _Group:
    opened_at: float = field(default_factory=time.monotonic)
    # One future each, so that cancelling one waiter leaves the others alone.
    waiters: list[asyncio.Future[None]] = field(default_factory=list)
    succeeded: list["_Block"] = field(default_factory=list)
    writers: int = 0
    is_gathering: bool = False
    is_urgent: bool = False


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self._reserve = Reserve(path.parent)
        # On a full disk, opening needs the reserve too.
        self._reserve.look()
        self.connection = apsw.Connection(str(path), statementcachesize=512)
        # Waiting for a lock would stall the event loop, and only an outside tool can hold one.
        self.connection.set_busy_timeout(1000)
        # Plan each statement once, and not again whenever its arguments change.
        self.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self._cursor = self.connection.cursor()
        if not self.connection.pragma("page_count"):
            self.connection.pragma("auto_vacuum", "INCREMENTAL")
        self._cursor.execute(_PRAGMAS).fetchall()
        self._space = Space(self.connection, path, self._reserve)
        self.peers = Peers()
        self._loop = asyncio.get_running_loop()
        self.cache: dict[object, Any] = {}
        self._group: _Group | None = None
        self._turns_to_wait = _QUIET_TURNS_ALONE
        self._open_block: _Block | None = None
        self._clock: Clock | None = None
        self._time_recorded = 0.0
        self._idle_look = self._loop.call_later(_IDLE_LOOK_EVERY, self._look_while_idle)

    @property
    def problem(self) -> str:
        if self._group is None:
            self._space.look()
        return _DISK_IS_FULL if self._reserve.is_spent else super().problem

    def transaction(self, subject: Hashable = None) -> "_Block":
        return _Block(self)

    # Here every transaction shares its commit, whatever its subject.
    shared_transaction = transaction

    async def start(self, clock: Clock) -> None:
        self._space.rewrite_if_old()
        async with self.transaction() as tx:
            reached = float(await service_state.read(tx, TIME_REACHED) or 0)
        if reached > clock.now() - clock.offset:
            clock.catch_up(reached + _TIME_RECORDED_WITHIN)
        self._clock = clock

    async def aclose(self) -> None:
        self._idle_look.cancel()
        if self._group:
            self._commit(self._group)
        self.connection.close()

    def _look_while_idle(self) -> None:
        """Even an idle service gives back disk space, since another may need it."""
        self._idle_look = self._loop.call_later(_IDLE_LOOK_EVERY, self._look_while_idle)
        if self._group is None:
            self._space.look()

    def _enter(self, block: "_Block") -> None:
        if self._open_block:
            self._evict(self._open_block)
        if self._group is None:
            self._space.look()
            if len(self.cache) > _MOST_CACHED:
                self.cache.clear()
            try:
                self._cursor.execute("BEGIN IMMEDIATE")
            except apsw.Error as error:
                raise _translate(error) from error
            self._group = _Group()
        if not self._group.is_gathering:
            self._group.is_gathering = True
            self._loop.call_soon(self._gather, self._group, 0, 0)
        self._open_block = block

    def _leave(self, block: "_Block", succeeded: bool) -> asyncio.Future[None]:
        group, self._open_block = self._group, None
        assert group is not None
        committed = self._loop.create_future()
        group.waiters.append(committed)
        group.is_urgent |= block.is_urgent
        if succeeded:
            group.succeeded.append(block)
            group.writers += bool(block.writes or block.journal)
        elif block.writes:
            self._commit(group, afresh=True)
        return committed

    def _evict(self, block: "_Block") -> None:
        """A block that is still open here has awaited something else, which is not allowed."""
        block.failure = RuntimeError("a transaction block may await only its own statements")
        self._abandon(block)

    def _abandon(self, block: "_Block") -> None:
        """Undo a block that has not left. It will raise its failure, and wait for no commit."""
        self._leave(block, succeeded=False).cancel()

    def _gather(self, group: _Group, joined: int, quiet_turns: int) -> None:
        """Commit once no more blocks are joining, or the first has waited long enough."""
        if self._open_block:
            self._evict(self._open_block)
        if group is not self._group:
            return  # It has ended already, and its waiters have been told.
        quiet_turns = quiet_turns + 1 if len(group.waiters) == joined else 0
        time_left = group.opened_at + _LONGEST_GATHER - time.monotonic()
        if not group.writers:
            self._commit(group)  # There is nothing to sync, and so nothing to share.
        elif time_left > 0 and quiet_turns < self._turns_to_wait:
            self._loop.call_soon(self._gather, group, len(group.waiters), quiet_turns)
        elif time_left > 0 and not group.is_urgent:
            # Nobody is waiting for this commit, and its sync would hold up the event loop.
            group.is_gathering = False
            self._loop.call_later(time_left, self._gather, group, joined, quiet_turns)
        else:
            self._commit(group)

    def _commit(self, group: _Group, afresh: bool = False) -> None:
        try:
            if afresh:
                self.cache.clear()
                self._cursor.execute("ROLLBACK; BEGIN IMMEDIATE")
                for block in group.succeeded:
                    for sql, rows in block.writes:
                        self._cursor.executemany(sql, rows).fetchall()
            if entries := [entry for block in group.succeeded for entry in block.journal]:
                for sql, arguments in self.journal_statements(entries):
                    self._cursor.execute(for_sqlite(sql)[0], arguments)
            if group.writers:
                self._write_failure = None
                self._record_time()
            self._cursor.execute("COMMIT")
        except Exception as error:
            self._lose_transaction(error)
            return
        self._group = None
        if group.writers:
            self._turns_to_wait = _QUIET_TURNS if group.writers > 1 else _QUIET_TURNS_ALONE
        for waiter in group.waiters:
            if not waiter.cancelled():
                waiter.set_result(None)
        for block in group.succeeded:
            block.run_callbacks()

    def _record_time(self) -> None:
        now = self._clock.now() - self._clock.offset if self._clock else 0
        if now > self._time_recorded + _TIME_RECORDED_WITHIN:
            write = for_sqlite(service_state.WRITE)[0]
            self._cursor.execute(write, (TIME_REACHED, str(now).encode()))
            self._time_recorded = now

    def _statement_failed(self, block: "_Block", error: apsw.Error) -> Exception:
        block.failure = self._note_failure(error)
        # When the disk is full SQLite may roll back the whole transaction, not just the statement.
        # A later COMMIT would then succeed without the work of the blocks that came before.
        if self.connection.in_transaction:
            self._abandon(block)
        else:
            self._lose_transaction(error)
        return block.failure

    def _note_failure(self, error: Exception) -> Exception:
        failure = _translate(error)
        if isinstance(failure, StorageFull):
            self._reserve.spend()
        elif isinstance(failure, Unavailable):
            self._write_failure = (str(failure), time.monotonic())
        return failure

    def _lose_transaction(self, error: Exception) -> None:
        group, self._group = self._group, None
        self._open_block, self._time_recorded = None, 0
        self.cache.clear()
        self._note_failure(error)
        for waiter in group.waiters if group else ():
            if not waiter.cancelled():
                waiter.set_exception(_translate(error))
        if self.connection.in_transaction:
            self._cursor.execute("ROLLBACK")


class _Block(Transaction):
    def __init__(self, db: SqliteDatabase) -> None:
        self._db = db
        self.cache = db.cache
        self.journal = []
        self.callbacks = []
        # Each statement that may have changed something, with its rows of arguments.
        self.writes: list[tuple[str, Sequence[Sequence[Any]]]] = []
        # Set once the block's work has been undone from outside. It can then run nothing more.
        self.failure: Exception | None = None
        self.is_urgent = True

    async def __aenter__(self) -> Transaction:
        self._db._enter(self)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.failure is None:
            await self._db._leave(self, succeeded=kind is None)
        elif kind is None:
            raise self.failure

    async def fetch(self, sql: str, *args: Any) -> list[Row]:
        if self.failure:
            raise self.failure
        sql, lists, only_reads = for_sqlite(sql)
        sql, values = spread_lists(sql, lists, args) if lists else (sql, args)
        if not only_reads:
            self.writes.append((sql, (values,)))
        try:
            return self._db._cursor.execute(sql, values).fetchall()
        except apsw.Error as error:
            raise self._db._statement_failed(self, error) from error

    async def fetch_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> list[Row]:
        if self.failure:
            raise self.failure
        sql, _, only_reads = for_sqlite(sql)
        if not only_reads:
            self.writes.append((sql, tuple(rows)))
        try:
            return self._db._cursor.executemany(sql, rows).fetchall()
        except apsw.Error as error:
            raise self._db._statement_failed(self, error) from error

    execute = fetch
    execute_many = fetch_many

    async def lock(self, table: str, column: str, key: str | int) -> None:
        """Blocks run one at a time, so each has every row to itself."""

    def once_visible(self, callback: Callable[[], object]) -> None:
        """The next block sees this one's rows, so a woken receive can share its send's commit."""
        callback()

    def let_commit_wait(self) -> None:
        self.is_urgent = False

    def require_disk_space(self, *, is_handed_over: bool = False) -> None:
        if not self._db._space.has_room(is_handed_over):
            raise _storage_full()


def _storage_full() -> StorageFull:
    return StorageFull(
        f"{_DISK_IS_FULL}, so nothing was stored; delete or purge messages, or make room on it"
    )


def _translate(error: Exception) -> Exception:
    code = getattr(error, "extendedresult", None)
    if code in (apsw.SQLITE_FULL, apsw.SQLITE_IOERR_SHMSIZE):
        return _storage_full()
    if isinstance(error, apsw.IOError | apsw.BusyError | apsw.ReadOnlyError):
        return Unavailable(f"the database cannot be written: {error}")
    return RuntimeError(f"SQLite refused a statement: {error}")
