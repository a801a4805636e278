"""What every test gets. The `postroom` fixture comes from the package's own plugin."""

import gc
import os
import signal

# Tests start programs while gRPC's threads run. Its fork handlers can crash the child on the way.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import pytest

from postroom_cli.launcher.background import background_server
from postroom_cli.sandbox import Sandbox
from tests.harness import loopback, scheduling
from tests.harness.postgres import private_postgres
from tests.harness.stack import Stack

loopback.enforce()
# A shell's background job ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return scheduling.Scheduler(config, log)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=scheduling.place_in_line)
    # The modules and tests are there for good, so the garbage collector need not go through them.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs everything that tests need, so a skip there hides something. Docker aside."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("docker"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres():
    with private_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The value of --database for each engine in turn. The database starts empty."""
    return request.getfixturevalue("postgres").fresh_url() if request.param == "postgres" else None


@pytest.fixture(params=["in-process", "sockets", "postgres"])
async def stack(request, tmp_path, postgres_url):
    """The three services on the test's own event loop, in each of the ways that they run."""
    async with Stack(
        tmp_path, in_process=request.param != "sockets", database=postgres_url
    ) as stack:
        yield stack


@pytest.fixture
def postgres_url(request):
    wanted = request.node.callspec.params.get("stack") == "postgres"
    return request.getfixturevalue("postgres").migrated_url() if wanted else None


@pytest.fixture(scope="session")
def strict_server(tmp_path_factory):
    flags = ("--allow-reset", "--strict")
    with (
        background_server(tmp_path_factory.mktemp("strict"), *flags) as server,
        Sandbox(server.addresses) as sandbox,
    ):
        yield sandbox


@pytest.fixture
def strict(strict_server):
    """Like `postroom`, but started with --strict."""
    strict_server.reset()
    return strict_server
