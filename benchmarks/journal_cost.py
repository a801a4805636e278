"""What the journal costs on each workload of `postroom bench`.

Two server processes can differ by more than the journal costs. So one server has its journal turned
on and off, in many short pairs of runs, and the figure is the median of the pairs.
"""

import signal
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop
from measuring import flags, medians, show

from postroom_tools.bench.plan import Plan, Workload
from postroom_tools.bench.targets import postroom
from postroom_tools.bench.trial import run_trial
from postroom_tools.bench.workloads import WORKLOADS
from postroom_tools.launcher.background import Server, background_server

_SWITCH = {"PYTHONPATH": str(Path(__file__).resolve().parent / "journal_switch")}
_ON, _OFF = signal.SIGUSR2, signal.SIGUSR1
_PLAN = Plan(seconds=0.5, depth=10_000)


async def measure(server: Server, workload: Workload, pairs: int) -> tuple[object, ...]:
    async def run(switch: signal.Signals) -> float:
        server.process.send_signal(switch)
        return await run_trial(WORKLOADS[workload], postroom(server.addresses), _PLAN)

    figures = []
    for number in range(pairs):
        # The order alternates, since a run may inherit work from the one before it.
        pair = {switch: await run(switch) for switch in ((_ON, _OFF), (_OFF, _ON))[number % 2]}
        figures.append((pair[_ON], pair[_OFF]))
    is_time = workload is Workload.latency
    costs = [100 * (1 - (off / on if is_time else on / off)) for on, off in figures]
    low, middle, high = statistics.quantiles(costs)
    return workload, workload.unit, *medians(figures), f"{middle:.1f}", f"{low:.1f} to {high:.1f}"


if __name__ == "__main__":
    pairs = flags(__doc__, pairs=(20, "pairs of runs for each workload")).parse_args().pairs
    with (
        TemporaryDirectory() as folder,
        background_server(Path(folder), environment=_SWITCH) as server,
    ):
        rows = [uvloop.run(measure(server, each, pairs)) for each in Workload]
    show(("workload", "unit", "with", "without", "cost, %", "middle half"), rows)
