"""A private PostgreSQL server that hands out empty databases."""

from contextlib import contextmanager
from itertools import count

import pytest

from postroom_cli.check import postgres

# No test cuts the power, and none lasts long enough to gain from a vacuum.
_SETTINGS = "-c fsync=off -c full_page_writes=off -c autovacuum=off -c max_connections=300"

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
    with postgres.private_postgres(_SETTINGS) as server:
        server.create()
        server.start()
        yield Databases(server)
