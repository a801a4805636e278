"""A private PostgreSQL server that hands out empty databases."""

from contextlib import contextmanager
from itertools import count

import pytest

from postroom_cli.check import postgres

needs_postgres = pytest.mark.skipif(
    not postgres.installed_programs(),
    reason="PostgreSQL is not installed (Debian's package is postgresql)",
)


class Databases:
    def __init__(self, server):
        self.server, self.port = server, server.port
        self.start, self.stop = server.start, server.crash
        self._numbers = count()

    def fresh_url(self):
        name = f"test_{next(self._numbers)}"
        self.server.run("createdb", name)
        return f"postgresql://postroom@127.0.0.1:{self.port}/{name}"


@contextmanager
def private_postgres():
    if needs_postgres.args[0]:
        pytest.skip(needs_postgres.kwargs["reason"])
    # No test cuts the power, so syncing would only slow them.
    with postgres.private_postgres("-c fsync=off -c max_connections=300") as server:
        server.create()
        server.start()
        yield Databases(server)
