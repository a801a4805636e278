"""Background work, driven by a table.

All background work in Postroom has one shape: a table with an `id` and a `due_at` column, and a
function that does the next piece of work for one row and then sets that row's `due_at` again, to
NULL if nothing is left. The schedule is in the database, so it survives a crash.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Protocol

from postroom.kit.errors import PostroomError
from postroom.kit.runtime import Runtime

logger = logging.getLogger(__name__)

_ROWS_PER_LOOK = 64
_REST_AFTER_FAILURE = 0.5
_GRACE_AT_STOP = 3.0
_SLOW_AFTER = 0.5


class Background(Protocol):
    """Work that goes on while a service runs. Nearly always a Scheduler."""

    async def __aenter__(self) -> None: ...

    async def __aexit__(self, *exception: object) -> None: ...

    async def settle(self) -> None: ...


class Scheduler:
    """Runs `work` for each due row, never twice at once for one row.

    Code that makes a row due tells the scheduler with `wakeups.wake_at(table, due_at)`.
    Up to `slow_extras` rows whose work drags on do not count against `concurrency`.
    """

    def __init__(
        self,
        runtime: Runtime,
        table: str,
        work: Callable[[int], Awaitable[None]],
        concurrency: int,
        slow_extras: int = 0,
    ) -> None:
        self._runtime = runtime
        self._table = table
        self._work = work
        self._concurrency = concurrency
        self._slow_extras = slow_extras
        self._slow: set[int] = set()
        self._soonest = (
            f"SELECT id, due_at FROM {table} WHERE due_at IS NOT NULL ORDER BY due_at LIMIT $1"
        )
        self._running: dict[int, asyncio.Task[None]] = {}
        self._resting: set[int] = set()
        self._settling: list[asyncio.Event] = []

    async def __aenter__(self) -> None:
        self._loop = asyncio.create_task(self._run())

    async def __aexit__(self, *exception: object) -> None:
        self._loop.cancel()
        tasks = [self._loop, *self._running.values()]
        _, unfinished = await asyncio.wait(tasks, timeout=_GRACE_AT_STOP)
        # Their rows are still due, so the next start takes them up again.
        for task in unfinished:
            task.cancel()
        await asyncio.wait(tasks)

    async def settle(self) -> None:
        """Return once every due row has been worked on, whether or not the work succeeded."""
        settled = asyncio.Event()
        self._settling.append(settled)
        self._runtime.wakeups.wake(self._table)
        await settled.wait()

    async def _run(self) -> None:
        with self._runtime.wakeups.listen(self._table) as listener:
            while True:
                settling = len(self._settling)
                try:
                    await self._start_due_work()
                except PostroomError as error:
                    logger.warning("Cannot read the schedule in %s: %s", self._table, error)
                    await asyncio.sleep(_REST_AFTER_FAILURE)
                    continue
                if not self._running and not listener.woken.is_set():
                    for settled in self._settling[:settling]:
                        settled.set()
                    del self._settling[:settling]
                if not await listener.wait():
                    return

    async def _start_due_work(self) -> None:
        busy = len(self._running) + len(self._resting)
        places = self._concurrency + min(len(self._slow), self._slow_extras)
        if busy >= places:
            return
        async with self._runtime.db.transaction() as tx:
            rows = await tx.fetch(self._soonest, busy + _ROWS_PER_LOOK)
        now = self._runtime.clock.now()
        for row_id, due_at in rows:
            if row_id in self._running or row_id in self._resting:
                continue
            if due_at > now:
                self._runtime.wakeups.wake_at(self._table, due_at)
                return
            if len(self._running) + len(self._resting) >= places:
                return
            self._running[row_id] = asyncio.create_task(self._attempt(row_id))
        if len(rows) == busy + _ROWS_PER_LOOK:
            self._runtime.wakeups.wake(self._table)

    async def _attempt(self, row_id: int) -> None:
        timer = asyncio.get_running_loop().call_later(_SLOW_AFTER, self._note_slow, row_id)
        try:
            await self._work(row_id)
        except Exception as error:
            expected = isinstance(error, PostroomError)
            logger.warning(
                "Work on %s will be retried: %s", self._table, error, exc_info=not expected
            )
            self._resting.add(row_id)
            asyncio.get_running_loop().call_later(_REST_AFTER_FAILURE, self._end_rest, row_id)
        finally:
            timer.cancel()
            self._slow.discard(row_id)
            del self._running[row_id]
            self._runtime.wakeups.wake(self._table)

    def _note_slow(self, row_id: int) -> None:
        self._slow.add(row_id)
        self._runtime.wakeups.wake(self._table)

    def _end_rest(self, row_id: int) -> None:
        self._resting.remove(row_id)
        self._runtime.wakeups.wake(self._table)
