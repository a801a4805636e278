import pytest

from tests.destinations.people.support import People


@pytest.fixture
def people(stack):
    return People(stack)
