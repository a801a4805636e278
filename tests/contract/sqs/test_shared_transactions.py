"""On PostgreSQL, concurrent calls on a queue share a transaction and its round trips."""

import asyncio
import re
from collections import Counter

import asyncpg
import pytest

from sqs_service.store import messages
from tests.contract.sqs.support import bodies, create

pytestmark = pytest.mark.parametrize("stack", ["postgres"], indirect=True)


@pytest.fixture
def round_trips(monkeypatch):
    """The statements that are sent about messages and their groups."""
    sent = []

    def counted(send):
        def count_and_send(connection, sql, *arguments, **options):
            if re.search(r" (messages|message_groups)\b", sql):
                sent.append(sql.split()[0])
            return send(connection, sql, *arguments, **options)

        return count_and_send

    for name in ("fetch", "fetchmany", "execute", "executemany"):
        monkeypatch.setattr(asyncpg.Connection, name, counted(getattr(asyncpg.Connection, name)))
    return sent


@pytest.mark.parametrize("wait", [0, 20])
async def test_concurrent_sends_and_receives_share_their_round_trips(stack, round_trips, wait):
    queue = await create(stack)
    await stack.settle()
    round_trips.clear()

    await asyncio.gather(*map(queue.send, "abcdefgh"))
    found = await asyncio.gather(*(queue.receive(1, wait=wait) for _ in range(8)))

    # The first call may go alone, and the rest together. A long poll also asks what is due next.
    one_go = ["INSERT", "SELECT", "UPDATE"] + ["SELECT"] * bool(wait)
    assert set(round_trips) == set(one_go)
    assert Counter(round_trips) <= Counter(one_go * 2)
    assert sorted(map(bodies, found)) == [[each] for each in "abcdefgh"]
    assert await queue.depth() == (0, 8, 0)


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
async def test_a_delete_in_many_groups_takes_as_few_round_trips_as_in_one(stack, round_trips, name):
    queue = await create(stack, name)
    for body in "first", "second":
        for group in "abcdefgh":
            await queue.send(f"{body} of {group}", group_id=group)
    heads = [(await queue.receive(1))[0] for _ in range(8)]
    await stack.settle()
    round_trips.clear()

    await queue.delete_all(heads[:1])
    in_one_group = round_trips.copy()
    await queue.delete_all(heads[1:])

    assert "DELETE" in in_one_group and round_trips == in_one_group * 2
    assert sorted(bodies(await queue.receive())) == [f"second of {each}" for each in "abcdefgh"]


@pytest.mark.parametrize("change", ["lease", "hide", "delete"])
async def test_a_message_that_one_block_changes_is_not_available_to_the_next(stack, change):
    queue = await create(stack)
    await queue.send_all("ab")
    (first, backlog_id), (second, _) = await stack.sql(
        "SELECT id, backlog_id FROM messages ORDER BY id"
    )
    now = stack.runtime.clock.now()
    changes = {
        "lease": lambda tx: messages.lease(tx, [first], now, now + 60),
        "hide": lambda tx: messages.hide_until(tx, {first: now + 60}),
        "delete": lambda tx: messages.delete(tx, backlog_id, [first]),
    }

    async def look(tx):
        return [row.id for row in await messages.available(tx, backlog_id, now, "", 5)]

    async def block(work):
        async with stack.runtime.db.shared_transaction(queue.arn) as tx:
            return await work(tx)

    before, _, after = await asyncio.gather(*map(block, (look, changes[change], look)))

    assert (before, after) == ([first, second], [second])


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize("order", [1, -1], ids=["send first", "delete first"])
async def test_a_send_that_shares_a_commit_with_its_groups_last_delete_is_not_stranded(
    stack, name, order
):
    queue = await create(stack, name)
    await queue.send("last", group_id="g")
    (last,) = await queue.receive()

    await asyncio.gather(*[queue.send("next", group_id="g"), queue.delete(last)][::order])

    assert bodies(await queue.receive()) == ["next"]
