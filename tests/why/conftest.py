import pytest

from tests.harness.observed import observed_server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with observed_server(tmp_path_factory.mktemp("why")) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.reset()
    return shared_server
