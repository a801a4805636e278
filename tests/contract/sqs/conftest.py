"""A module's tests share one queue service for each way of running it, reset between them."""

import pytest

from postroom.kit.database import postgres_peers
from tests.contract.sqs.queue_stack import QueueStack


@pytest.fixture(params=["in-process", "sockets", "postgres"])
async def stack(request, shared_stacks, tmp_path_factory, monkeypatch):
    # It would add looks at the queues, at no particular moment, to those that tests count.
    monkeypatch.setattr(postgres_peers, "SLOW_POLL", 3600)
    way = request.param
    if way not in shared_stacks:
        url = request.getfixturevalue("postgres").migrated_url() if way == "postgres" else None
        folder = tmp_path_factory.mktemp("queues")
        shared_stacks[way] = QueueStack(folder, way != "sockets", database=url, allow_reset=True)
    await shared_stacks[way].reset()
    return shared_stacks[way]
