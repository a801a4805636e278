"""What the topic, queue and delivery services each start with."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from postroom.kit import service_state
from postroom.kit.clock import Clock
from postroom.kit.database import Database, Transaction
from postroom.kit.database.opening import open_database
from postroom.kit.database.schema import migrate
from postroom.kit.errors import PostroomError, StartupError
from postroom.kit.keys import Keys
from postroom.kit.options import Options
from postroom.kit.process import Process
from postroom.kit.telemetry.tracing import Tracer
from postroom.kit.wakeups import Wakeups


@dataclass(frozen=True)
class Runtime:
    service: str
    options: Options
    db: Database
    keys: Keys
    clock: Clock
    wakeups: Wakeups
    tracer: Tracer

    @property
    def packages(self) -> tuple[str, str]:
        """Whose migrations make up this service's database."""
        return "postroom.kit", f"{self.service}_service"

    def wake_after_commit(self, tx: Transaction, subject: str, due: float) -> None:
        tx.after_commit(lambda: self.wakeups.wake_at(subject, due))


@asynccontextmanager
async def open_runtime(process: Process, service: str) -> AsyncIterator[Runtime]:
    options, clock = process.options, Clock()
    async with open_database(options, service) as db:
        keys = Keys.load(options.key_file)
        runtime = Runtime(
            service, options, db, keys, clock, Wakeups(clock), process.tracer(service)
        )
        try:
            async with db.transaction() as tx:
                for package in runtime.packages:
                    await migrate(tx, package)
                await _check_key(tx, runtime)
                clock.offset = float(await service_state.read(tx, "clock_offset") or 0)
        except PostroomError as error:
            raise StartupError(f"Cannot prepare the {service} database: {error}.") from None
        yield runtime


async def _check_key(tx: Transaction, runtime: Runtime) -> None:
    sealed_with = await service_state.read(tx, "key_fingerprint")
    if sealed_with is None:
        await service_state.write(tx, "key_fingerprint", runtime.keys.fingerprint)
    elif sealed_with != runtime.keys.fingerprint:
        raise StartupError(
            f"The {runtime.service} data was encrypted with a key other than the one in "
            f"{runtime.options.key_file}. Pass the right one with --key-file."
        )
