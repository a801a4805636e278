"""Logging that an outage cannot flood."""

import logging
import time

_QUIET_PERIOD = 30
_LINES_REMEMBERED = 1000


class _SkipRepeats(logging.Filter):
    """Lets each distinct line through once in a quiet period."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        line, now = record.getMessage(), time.monotonic()
        if line in self._logged_at and now - self._logged_at[line] < _QUIET_PERIOD:
            return False
        if len(self._logged_at) >= _LINES_REMEMBERED:
            self._logged_at.clear()
        self._logged_at[line] = now
        return True


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_SkipRepeats())
    logging.basicConfig(
        level=logging.WARNING,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[handler],
    )
