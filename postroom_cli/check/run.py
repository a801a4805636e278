"""One run: load and faults together, then healing, then the drain."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from postroom.kit.rpc.channels import open_aio_channel
from postroom_cli.check import nemesis
from postroom_cli.check.cluster import SERVICES, start_cluster
from postroom_cli.check.history import History
from postroom_cli.check.workload import CONSUMERS, GROUPS, ROUTES, Workload

# With no fault left to heal, services that make no end for this long are stuck.
_PATIENCE_AFTER_FAULTS = 600


@dataclass(frozen=True)
class Plan:
    messages: int
    faults: int
    seed: int
    on_postgres: bool
    planted_bug: str | None

    @property
    def largest_batch(self) -> int:
        """Small enough that the batches which a fault catches are a small part of the run."""
        return min(200, max(4, self.messages // (50 * max(1, self.faults))))


class _Budget:
    """Hands out the run's messages a share at a time, so that every fault meets a load."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._allowed = self._taken = 0
        self._changed = asyncio.Condition()

    async def take(self, wanted: int) -> int:
        async with self._changed:
            await self._changed.wait_for(
                lambda: self._taken < self._allowed or self._taken == self._total
            )
            count = min(wanted, self._allowed - self._taken)
            self._taken += count
            self._changed.notify_all()
            return count

    async def allow(self, share: float, until_taken: float) -> None:
        async with self._changed:
            self._allowed = round(share * self._total)
            self._changed.notify_all()
            await self._changed.wait_for(lambda: self._taken >= int(until_taken * self._total))


async def run(plan: Plan, folder: Path, say: Callable[[str], None]) -> tuple[History, Counter[str]]:
    """Gives the history, and how often each fault struck."""
    module = (
        ("postroom_cli.check.planted", plan.planted_bug) if plan.planted_bug else ("postroom_cli",)
    )
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(start_cluster(folder, plan.on_postgres, module))
        channels = {
            name: await stack.enter_async_context(open_aio_channel(cluster.addresses, name))
            for name in SERVICES
        }
        workload, budget, struck = (
            Workload(channels, plan.seed, plan.largest_batch),
            _Budget(plan.messages),
            Counter[str](),
        )
        await workload.set_up()

        async with asyncio.TaskGroup() as clients:
            for route, n in product(ROUTES, CONSUMERS):
                clients.create_task(workload.consume(route, n))
            producers = [
                clients.create_task(workload.produce(route, n, budget.take))
                for route in ROUTES
                for n in GROUPS
            ]
            faults = islice(nemesis.schedule(cluster, random.Random(plan.seed)), plan.faults)
            for number, (name, strike) in enumerate(faults):
                await budget.allow(
                    (number + 1) / plan.faults, until_taken=(number + 0.5) / plan.faults
                )
                say(f"Fault {number + 1} of {plan.faults}: {name}")
                struck[name] += 1
                await strike()
            say("Healed. Draining.")
            async with asyncio.timeout(_PATIENCE_AFTER_FAULTS + plan.messages / 1000):
                await budget.allow(1, until_taken=1)
                await asyncio.wait(producers)
                await workload.until_drained()
    return workload.history, struck
