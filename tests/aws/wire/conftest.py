from contextlib import closing

import pytest

from tests.aws.sqs.support import create
from tests.aws.wire.support import Wire


@pytest.fixture
def wire(postroom):
    wire = Wire(postroom.endpoint)
    with closing(wire.connection):
        yield wire


@pytest.fixture
def queue(postroom):
    return create(postroom.sqs)
