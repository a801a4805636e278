import pytest

from tests.aws.mobile.support import Application


@pytest.fixture
def sns(postroom):
    return postroom.sns


@pytest.fixture
def app(postroom):
    return Application(postroom)
