"""Races between consumers and senders. Only on PostgreSQL do their transactions overlap."""

import asyncio
from collections import defaultdict

import pytest

from postroom.api.sqs.v1.message_pb2 import NewMessage
from tests.contract.sqs.support import bodies, create, on_both_engines

pytestmark = on_both_engines


@pytest.mark.parametrize(
    ("name", "groups"), [("jobs", 0), ("jobs", 5), ("jobs.fifo", 5)], ids=["plain", "fair", "fifo"]
)
async def test_concurrent_consumers_never_hold_one_message_or_one_fifo_group(stack, name, groups):
    queue, total = await create(stack, name, visibility_timeout=600), 150
    held, released, done = set(), set(), defaultdict(list)
    finished = asyncio.Event()

    async def produce(lane):
        group = {"group_id": f"group-{lane}"} if groups else {}
        for start in range(0, total // 5, 3):
            await queue.send_all((f"{lane}:{n}" for n in range(start, start + 3)), **group)

    async def consume(count):
        while True:
            received = await queue.receive(count, wait=20)
            claims = {each.message.id for each in received}
            if name.endswith(".fifo"):
                claims |= {each.message.group_id for each in received}
            assert not claims & held
            held.update(claims)
            await queue.peek(1)  # The work, during which the others run.
            held.difference_update(claims)
            if count == 1 and received[0].message.id not in released:
                released.add(received[0].message.id)
                await queue.hide(received[0], 0)
                continue
            for body in bodies(received):
                lane, number = body.split(":")
                done[lane].append(int(number))
            await queue.delete_all(received)
            deleted.extend(received)
            if len(deleted) == total:
                finished.set()

    deleted = []
    async with asyncio.TaskGroup() as tasks:
        consumers = [tasks.create_task(consume(count)) for count in (1, 1, 2, 3, 5, 10)]
        for lane in range(5):
            tasks.create_task(produce(lane))
        await finished.wait()
        for each in consumers:
            each.cancel()

    assert len(done) == 5
    for numbers in done.values():
        assert (numbers if name.endswith(".fifo") else sorted(numbers)) == list(range(total // 5))
    assert await queue.depth() == (0, 0, 0)
    assert await stack.sql("SELECT * FROM message_groups") == []


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
async def test_a_send_that_races_the_delete_of_its_groups_last_message_is_not_stranded(stack, name):
    async def race(queue):
        await queue.send("0", group_id="g")
        for number in range(1, 16):
            (last,) = await queue.receive()
            rivals = [queue.delete(last), queue.send(str(number), group_id="g")]
            await asyncio.gather(*rivals[:: 1 if number % 2 else -1])
        assert bodies(await queue.receive()) == ["15"]

    await asyncio.gather(*[race(await create(stack, f"{lane}{name}")) for lane in range(3)])


async def test_fifo_senders_that_race_store_one_copy_and_get_rising_numbers(stack):
    queue = await create(stack, "jobs.fifo")

    answers = await asyncio.gather(
        *(queue.send_batch([NewMessage(body=text, group_id="g")]) for text in "abcd" * 4)
    )

    received = await queue.receive(100)
    numbers = [each.message.sequence_number for each in received]
    assert sorted(bodies(received)) == list("abcd")
    assert numbers == sorted(set(numbers)) == sorted({each.sequence_number for (each,) in answers})
