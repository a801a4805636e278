"""A private PostgreSQL server, from whichever version is installed."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from postroom_cli.launcher.ports import free_block

# PostgreSQL refuses to run as root. Debian's package makes this user.
_USER = "postgres" if os.geteuid() == 0 else None


def _programs():
    on_path = shutil.which("initdb")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or (
        [Path(on_path)] if on_path else []
    )
    if not found:
        pytest.skip("PostgreSQL is not installed (Debian's package is postgresql)")
    return found[-1].resolve().parent


class Postgres:
    def __init__(self, folder):
        self._programs, self._folder = _programs(), folder
        self.port = free_block("127.0.0.1")
        self._numbers = count()
        self._run(
            "initdb",
            "-D",
            folder,
            "-U",
            "postroom",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
            "--no-locale",
        )

    def _run(self, program, *arguments):
        command = [self._programs / program, *map(str, arguments)]
        done = subprocess.run(command, user=_USER, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def start(self):
        # No test cuts the power, so syncing would only slow them.
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "start", "-D", self._folder, "-o", settings, "-l", self._folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "-D", self._folder, "-m", "immediate")

    def fresh_url(self):
        name = f"test_{next(self._numbers)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "postroom", name)
        return f"postgresql://postroom@127.0.0.1:{self.port}/{name}"


@contextmanager
def private_postgres():
    # Not under pytest's temporary folder, which only the user running the tests can enter.
    with tempfile.TemporaryDirectory(prefix="postroom-pg-") as folder:
        _programs()
        if _USER:
            shutil.chown(folder, _USER)
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
