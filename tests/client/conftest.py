import secrets

import pytest

from postroom.client import Postroom
from postroom_cli.launcher.background import background_server


@pytest.fixture(scope="package")
def endpoint(tmp_path_factory):
    with background_server(tmp_path_factory.mktemp("client")) as server:
        yield server.addresses.endpoint


@pytest.fixture
def region():
    """A region of its own keeps each test apart from the others on the shared server."""
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def postroom(endpoint, region):
    with Postroom(endpoint, region=region) as postroom:
        yield postroom


@pytest.fixture
def queue(postroom):
    return postroom.create_queue("orders")
