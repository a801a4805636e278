"""Lets journal_cost.py turn a running server's journal off with SIGUSR1, and on with SIGUSR2.

Python imports a module of this name at start-up if it is on PYTHONPATH.
"""

import signal
from contextlib import ExitStack
from unittest.mock import patch


def _nothing(*args: object, **fields: object) -> None: ...


async def _nothing_async(*args: object) -> None: ...


def _turn_off(*_: object) -> None:
    for name, replacement in _RECORDERS.items():
        _patches.enter_context(patch(name, replacement))


_RECORDERS = {
    "postroom.service.operation.Operation.record": _nothing,
    "postroom.service.operation.Operation.record_entry": _nothing,
    "sqs_service.journaling.record": _nothing,
    "sns_service.matching.record": _nothing_async,
    "delivery_service.journaling.record": _nothing,
}
_patches = ExitStack()
signal.signal(signal.SIGUSR1, _turn_off)
signal.signal(signal.SIGUSR2, lambda *_: _patches.close())
