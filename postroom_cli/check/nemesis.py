"""The faults. Each breaks something, waits, and puts it right again."""

import asyncio
import random
import resource
import signal
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from postroom_cli.check.cluster import Cluster
from postroom_cli.check.links import Link
from postroom_cli.launcher.child import Child

Fault = Callable[[float], Awaitable[None]]

_DURATIONS = (0.2, 1.5)
# One freeze in four outlasts the clients' deadline, or on PostgreSQL the replica's leases.
_LONG_FREEZE = {"sqlite": 3.0, "postgres": 11.0}


def schedule(
    cluster: Cluster, chance: random.Random
) -> Iterator[tuple[str, Callable[[], Awaitable[None]]]]:
    """Every kind of fault in a shuffled order, over and over."""
    while True:
        faults = list(_one_of_each(cluster, chance).items())
        chance.shuffle(faults)
        for name, fault in faults:
            seconds = chance.uniform(*_DURATIONS)
            if name.startswith("freeze") and chance.random() < 0.25:
                seconds = _LONG_FREEZE["postgres" if cluster.postgres else "sqlite"]
            yield name, partial(fault, seconds)


def _one_of_each(cluster: Cluster, chance: random.Random) -> dict[str, Fault]:
    faults: dict[str, Fault] = {}
    for name, replicas in cluster.replicas.items():
        faults[f"kill {name}"] = partial(_kill, chance.choice(replicas))
        faults[f"freeze {name}"] = partial(_freeze, chance.choice(replicas))
        if not cluster.postgres and hasattr(resource, "prlimit"):
            faults[f"fill the disk of {name}"] = partial(_fill_disk, replicas[0])
    for name, links in cluster.links.items():
        faults[f"cut the way to {name}"] = partial(_cut, links)
    if postgres := cluster.postgres:
        faults["kill the primary database"] = lambda _: asyncio.to_thread(postgres.fail_over)
    return faults


async def _kill(child: Child, seconds: float) -> None:
    assert child.process
    child.process.kill()
    await child.process.wait()
    await asyncio.sleep(seconds)
    await child.start()


async def _freeze(child: Child, seconds: float) -> None:
    assert child.process
    child.process.send_signal(signal.SIGSTOP)
    try:
        await asyncio.sleep(seconds)
    finally:
        child.process.send_signal(signal.SIGCONT)


async def _fill_disk(child: Child, seconds: float) -> None:
    """A limit on the size of its files fails every write, and needs no privilege."""
    assert child.process
    limits = resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        await asyncio.sleep(seconds)
    finally:
        resource.prlimit(child.process.pid, resource.RLIMIT_FSIZE, limits)


async def _cut(links: list[Link], seconds: float) -> None:
    for link in links:
        link.cut()
    await asyncio.sleep(seconds)
    for link in links:
        link.mend()
