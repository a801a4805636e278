"""The burst as it happens: how far it has come, and a chart of the backlog."""

import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from rich.live import Live
from rich.text import Text

_HEIGHT = 8
_WIDTH = 60
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_SECONDS_BETWEEN_LOG_LINES = 3


class Sample(NamedTuple):
    seconds: float
    accepted: int
    counted: int
    backlog: int
    counters: int

    def __str__(self) -> str:
        return (
            f"{self.seconds:5.1f} s  accepted {self.accepted:>7,}  counted {self.counted:>7,}"
            f"  backlog {self.backlog:>7,}  counters {self.counters}"
        )


class Progress(Live):
    """Redrawn in a terminal. A pipe gets a line now and then, and the chart at the end."""

    def __init__(self) -> None:
        self.samples = [Sample(0, 0, 0, 0, 0)]
        super().__init__(auto_refresh=sys.stdout.isatty())
        self._began = self._logged = time.monotonic()

    def get_renderable(self) -> Text:
        return Text(f"{chart(self.samples)}\n{self.samples[-1]}\n")

    def add(self, accepted: int, counted: int, backlog: int, counters: int) -> None:
        now = time.monotonic()
        sample = Sample(now - self._began, accepted, counted, backlog, counters)
        self.samples.append(sample)
        if not self.console.is_terminal and now - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            print(sample)


def chart(samples: Sequence[Sample]) -> str:
    """The backlog over time, with the number of counters under each column."""
    columns = [samples[column * (len(samples) - 1) // (_WIDTH - 1)] for column in range(_WIDTH)]
    peak = max(1, *(sample.backlog for sample in samples))
    eighths = [round(8 * _HEIGHT * sample.backlog / peak) for sample in columns]
    rows = [
        "".join(_EIGHTHS[max(0, min(8, each - 8 * row))] for each in eighths)
        for row in reversed(range(_HEIGHT))
    ]
    labels = [f"{peak:,}", "backlog", *[""] * (_HEIGHT - 3), "0", "counters"]
    rows.append("".join(str(sample.counters) for sample in columns))
    return "\n".join(f"{label:>9} │{row}" for label, row in zip(labels, rows, strict=True))
