"""These tests share one queue service for each way of running it, and reset it between them."""

import pytest

from postroom.kit.database import postgres_peers
from tests.contract.sqs.queue_stack import QueueStack


@pytest.fixture(scope="session")
async def queue_stacks():
    stacks = {}
    yield stacks
    for each in stacks.values():
        await each.__aexit__()


@pytest.fixture(params=["in-process", "sockets", "postgres"])
async def stack(request, queue_stacks, tmp_path_factory, monkeypatch):
    # It would add looks at the queues, at no particular moment, to those that tests count.
    monkeypatch.setattr(postgres_peers, "SLOW_POLL", 3600)
    way = request.param
    if way not in queue_stacks:
        url = request.getfixturevalue("postgres").fresh_url() if way == "postgres" else None
        folder = tmp_path_factory.mktemp("queues")
        queue_stacks[way] = QueueStack(folder, way != "sockets", database=url, allow_reset=True)
    await queue_stacks[way].reset()
    return queue_stacks[way]
