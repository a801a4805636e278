"""A worker's process: `python -m examples.worker MODULE QUEUE FOLDER [SETTING...]`.

It runs until its input ends. That happens when the application closes it or dies, so no worker is
ever left behind.
"""

import importlib
import logging
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from postroom.client import Postroom, Worker, trace_to_console


def start(program: ModuleType, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", program.__name__, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C then reaches only the application, which stops its workers in order.
        start_new_session=True,
    )


def stop(*processes: subprocess.Popen[bytes]) -> None:
    """Close their input, and wait while they finish what they have begun."""
    for process in processes:
        assert process.stdin
        process.stdin.close()
    for process in processes:
        assert process.stdout
        process.wait()
        process.stdout.close()


class _OneLine(logging.Formatter):
    """These applications fail on purpose, and tracebacks would bury the story."""

    def format(self, record: logging.LogRecord) -> str:
        cause = f" {record.exc_info[1]!r}" if record.exc_info else ""
        return f"        {record.getMessage()}{cause}"


def main(module: str, queue: str, folder: str, *settings: str) -> None:
    log = logging.StreamHandler()
    log.setFormatter(_OneLine())
    logging.basicConfig(handlers=[log])
    trace_to_console(f"{module.rpartition('.')[2]}-worker")
    handle = importlib.import_module(module).handle
    with (
        Postroom() as postroom,
        Worker(postroom.queue(queue), lambda message: handle(message, Path(folder), *settings)),
    ):
        print("ready", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
