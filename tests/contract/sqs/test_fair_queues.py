"""On a standard queue a group is a tenant, and no tenant can keep the others waiting."""

from collections import Counter

from postroom.api.sqs.v1.message_pb2 import NewMessage
from tests.contract.sqs.support import bodies, create, on_both_engines

pytestmark = on_both_engines


def tenants(received):
    return [each.message.group_id for each in received]


async def test_quiet_tenants_are_served_first_from_behind_a_large_noisy_backlog(stack):
    queue = await create(stack)
    for _ in range(2):
        await queue.send_all(range(1000), group_id="noisy")
    await queue.receive(40)
    await queue.send_all(range(12), group_id="quiet")
    await queue.send_all(range(3))

    served = [*await queue.receive(), *await queue.receive()]

    assert Counter(tenants(served[:15])) == {"quiet": 12, "": 3}
    assert tenants(served[15:]) == ["noisy"] * 5


async def test_among_noisy_tenants_the_one_with_fewest_in_flight_is_first(stack):
    queue = await create(stack)
    for tenant, in_flight in [("loudest", 60), ("loud", 35)]:
        await queue.send_all(range(in_flight), group_id=tenant)
        await queue.receive(in_flight)
    for tenant in ("loudest", "loud"):
        await queue.send_all(range(5), group_id=tenant)

    assert tenants(await queue.receive(7)) == ["loud"] * 5 + ["loudest"] * 2


async def test_tenants_take_turns_within_a_receive_and_between_receives(stack):
    queue = await create(stack)
    for tenant, count in [("a", 20), ("b", 3), ("c", 2)]:
        await queue.send_all(range(count), group_id=tenant)

    assert [tenants(await queue.receive(1))[0] for _ in range(4)] == list("abca")
    assert "".join(tenants(await queue.receive(12))) == "bcaba" + "a" * 7


async def test_a_tenant_keeps_its_place_while_a_consumer_extends_or_deletes(stack):
    queue = await create(stack)
    await queue.send_all(["extended", "deleted", "next"], group_id="slow")
    extended, deleted = await queue.receive(2)
    await queue.send_batch([NewMessage(body="newer", group_id="other"), NewMessage(body="newer")])

    await queue.hide(extended, 600)
    await queue.delete(deleted)

    assert bodies(await queue.receive(1)) == ["next"]
