import pytest

from tests.cli.support import Cli
from tests.harness.webhook import Webhook


@pytest.fixture
def cli(postroom):
    return Cli(postroom.endpoint)


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook
