"""Whatever makes a message available wakes a waiting receive, and only one."""

import asyncio

import pytest

from postroom.kit import errors
from sqs_service import in_flight, receiving
from tests.contract.sqs.support import bodies, create, create_with_dead_letters, looks, until
from tests.harness.stack import refused


@pytest.fixture
async def poll(monkeypatch):
    """Starts a long poll, and gives its task once it has found nothing and is waiting."""
    found, started = looks(monkeypatch), []

    async def start(queue, count=10):
        seen = len(found)
        started.append(asyncio.create_task(queue.receive(count, wait=20)))
        await until(lambda: len(found) > seen)
        assert found[-1] == 0
        return started[-1]

    start.found = found
    yield start
    for task in started:
        task.cancel()


async def test_a_send_a_release_and_the_clock_each_wake_a_poll(stack, poll):
    queue = await create(stack)

    waiting = await poll(queue)
    await queue.send("cargo")
    (sent,) = await waiting

    waiting = await poll(queue)
    await queue.hide(sent, 0)
    (released,) = await waiting

    waiting = await poll(queue)
    await stack.advance(31)
    (lapsed,) = await waiting

    assert [each.receive_count for each in (sent, released, lapsed)] == [1, 2, 3]


async def test_a_poll_sleeps_until_a_delay_or_a_lease_ends_and_does_not_spin(stack, poll):
    queue = await create(stack)
    waiting = await poll(queue)
    await queue.send("delayed", delay=0.03)
    (held,) = await waiting

    waiting = await poll(queue)
    await queue.hide(held, 0.03)

    assert bodies(await waiting) == ["delayed"]
    # A timer may ring a moment early, which costs one more look.
    assert len(poll.found) <= 8


async def test_one_send_wakes_one_poll_and_a_batch_wakes_as_many_as_it_feeds(stack, poll):
    queue = await create(stack)
    polls = [await poll(queue, count=1) for _ in range(6)]

    await queue.send("first")
    assert bodies(await polls[0]) == ["first"]
    await queue.send_all("abc")
    assert sorted(bodies(each)[0] for each in await asyncio.gather(*polls[1:4])) == list("abc")

    await queue.depth()
    assert poll.found[6:] == [1, 1, 1, 1]


async def test_a_delete_that_unblocks_a_group_and_a_dead_letter_each_wake_a_poll(stack, poll):
    queue, dead = await create_with_dead_letters(stack, ".fifo")
    await queue.send_all("ab", group_id="g")
    (first,) = await queue.receive(1)

    waiting = await poll(queue)
    await queue.delete(first)
    (second,) = await waiting

    waiting = await poll(dead)
    await queue.hide(second, 0)
    await queue.receive()
    assert bodies(await waiting) == ["b"]


async def test_a_poll_that_waits_at_the_in_flight_limit_goes_on_after_a_delete(
    stack, poll, monkeypatch
):
    monkeypatch.setattr(in_flight, "MAX_IN_FLIGHT", 1)
    monkeypatch.setattr(receiving, "_LOOK_AGAIN_AFTER", 0.01)
    queue = await create(stack)
    await queue.send_all("ab")
    (held,) = await queue.receive()

    waiting = await poll(queue)
    await queue.delete(held)

    assert bodies(await waiting) == ["b"]


async def test_a_cancelled_poll_takes_nothing(stack, poll):
    queue = await create(stack)
    (await poll(queue)).cancel()
    await until(lambda: not stack.has_waiting_receive(queue))

    await queue.send("cargo")

    assert [each.receive_count for each in await queue.receive()] == [1]


async def test_every_poll_learns_that_its_queue_was_deleted(stack, poll):
    queue = await create(stack)
    polls = [await poll(queue) for _ in range(3)]

    await queue.destroy()

    for waiting in polls:
        async with refused(errors.QueueNotFound):
            await waiting


async def test_a_poll_outlives_a_purge_and_returns_empty_when_the_service_stops(stack, poll):
    queue = await create(stack)
    first, second = await poll(queue), await poll(queue)

    await queue.purge()
    await queue.send("after")
    assert bodies(await first) == ["after"]
    await stack.stop("sqs")
    assert await second == []


async def test_a_batch_delete_wakes_a_poll_for_each_group_that_it_unblocks(stack, poll):
    queue = await create(stack, "jobs.fifo")
    for group in "abc":
        await queue.send(f"head of {group}", group_id=group)
    heads = await queue.receive()
    for group in "abc":
        await queue.send(group, group_id=group)
    polls = [await poll(queue, 1) for _ in heads]

    await queue.delete_all(heads)

    assert sorted(map(bodies, await asyncio.gather(*polls))) == [["a"], ["b"], ["c"]]
