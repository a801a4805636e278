"""A call in a bundle fares as it would alone."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest
from opentelemetry.trace import NoOpTracer

from postroom.api.common.v1.bundle_pb2 import BundleRequest
from postroom.api.common.v1.bundle_pb2_grpc import BundleServiceStub
from postroom.api.sqs.v1 import service_pb2 as sqs
from postroom.api.sqs.v1.service_pb2_grpc import QueueServiceStub
from postroom.kit import errors
from postroom.kit.errors import PostroomError, rpc_error_of
from postroom.kit.identity import PEER_IP, Caller
from postroom.kit.rpc import server, unbundling
from postroom.kit.rpc.bundling import BundlingChannel
from postroom.kit.rpc.channels import WithToken
from postroom.kit.rpc.methods import Method
from postroom.kit.security.authentication import OPEN, Authenticator
from postroom.kit.telemetry.tracing import Tracer
from postroom_cli.launcher.ports import free_block
from tests.harness.stack import refused

FIND = "/postroom.api.sqs.v1.QueueService/FindQueue"


class Servicer:
    """The name of the queue says what to do."""

    def __init__(self):
        self.is_holding, self.let_go = asyncio.Event(), asyncio.Event()

    async def find_queue(self, request, call):
        match request.queue:
            case "missing":
                raise errors.QueueNotFound("is nowhere to be found ✉", "queue")
            case "slow":
                self.is_holding.set()
                await self.let_go.wait()
            case "large":
                return sqs.FindQueueResponse(arn="x" * 3_000_000)
            case "who":
                return sqs.FindQueueResponse(arn=f"{call.caller.account} {call.caller.source_ip}")
        return sqs.FindQueueResponse(arn=request.queue)


@asynccontextmanager
async def serving(servicer, authenticator=OPEN):
    rpc = sqs.DESCRIPTOR.services_by_name["QueueService"].methods_by_name["FindQueue"]
    method = Method(servicer, rpc, Tracer(NoOpTracer()), authenticator)
    address = f"127.0.0.1:{free_block('127.0.0.1')}"
    async with (
        server.serve_grpc(address, [method], authenticator),
        grpc.aio.insecure_channel(address) as channel,
    ):
        yield channel


@pytest.fixture
def servicer():
    return Servicer()


@pytest.fixture
async def channel(servicer):
    async with serving(servicer) as channel:
        yield channel


@pytest.fixture
def bundles(monkeypatch):
    """The number of calls in each bundle that has arrived."""
    sizes, replies = [], unbundling.replies

    def noting(answer, request, metadata):
        sizes.append(len(BundleRequest.FromString(request).calls))
        return replies(answer, request, metadata)

    monkeypatch.setattr(unbundling, "replies", noting)
    return sizes


def finder(channel):
    stub = QueueServiceStub(BundlingChannel(channel))

    async def find(queue, metadata=()):
        try:
            request = sqs.FindQueueRequest(queue=queue)
            return (await stub.FindQueue(request, metadata=metadata, timeout=60)).arn
        except grpc.RpcError as error:
            return PostroomError.from_rpc(error)

    return find


async def by_hand(channel, *calls):
    """Each call's response or refusal."""
    outcomes = {}
    async for response in BundleServiceStub(channel).Bundle(BundleRequest(calls=calls)):
        for reply in response.replies:
            outcomes[reply.index] = (
                PostroomError.from_rpc(rpc_error_of(reply.status))
                if reply.status
                else sqs.FindQueueResponse.FromString(reply.response).arn
            )
    return [outcomes[index] for index in range(len(calls))]


def call_of(queue, path=FIND, **metadata):
    request = sqs.FindQueueRequest(queue=queue).SerializeToString()
    return BundleRequest.Call(path=path, request=request, metadata=metadata)


async def test_calls_made_together_travel_together_and_a_lone_one_as_itself(channel, bundles):
    find, names = finder(channel), [f"q{number}" for number in range(40)]

    assert (await find("alone"), bundles) == ("alone", [])
    assert await asyncio.gather(*map(find, names)) == names
    assert sorted(bundles) == [8, 32]


async def test_each_call_keeps_its_own_caller_and_its_own_refusal(channel, bundles):
    find, other = finder(channel), Caller("123456789012", source_ip="192.0.2.1")

    mine, missing, theirs = await asyncio.gather(
        find("who"), find("missing"), find("who", other.metadata)
    )

    assert (mine, theirs, bundles) == ("000000000000 127.0.0.1", "123456789012 192.0.2.1", [3])
    assert (type(missing), missing.field) == (errors.QueueNotFound, "queue")
    assert missing.problem == "is nowhere to be found ✉"


async def test_a_slow_call_holds_up_neither_its_companions_nor_later_calls(channel, servicer):
    find = finder(channel)
    slow, beside = asyncio.create_task(find("slow")), asyncio.create_task(find("beside"))

    assert (await beside, await find("later"), slow.done()) == ("beside", "later", False)
    servicer.let_go.set()
    assert await slow == "slow"


async def test_large_requests_and_replies_need_not_fit_in_one_message(channel):
    find, long_name = finder(channel), "q" * 1_000_000

    found = await asyncio.gather(*map(find, ["large"] * 3 + [long_name] * 5))

    assert list(map(len, found)) == [3_000_000] * 3 + [1_000_000] * 5


async def test_every_call_in_a_bundle_hears_that_the_service_is_down():
    async with grpc.aio.insecure_channel(f"127.0.0.1:{free_block('127.0.0.1')}") as channel:
        found = await asyncio.gather(*map(finder(channel), "abc"))
    assert [type(each) for each in found] == [errors.Unavailable] * 3


async def test_a_caller_that_gives_up_leaves_the_others_their_replies(channel, servicer):
    find = finder(channel)
    impatient, patient = (asyncio.create_task(find("slow")) for _ in range(2))
    await servicer.is_holding.wait()

    impatient.cancel()
    servicer.let_go.set()

    assert await patient == "slow"


async def test_a_bundle_needs_the_token_of_the_services(servicer, bundles):
    async with serving(servicer, Authenticator({"someone": None}, "service.right")) as channel:
        right, wrong, none = [
            await asyncio.gather(*map(finder(each), "ab"))
            for each in (WithToken(channel, "service.right"), WithToken(channel, "no"), channel)
        ]
    assert (right, bundles) == (["a", "b"], [2])
    assert {type(each) for each in wrong + none} == {errors.Unauthenticated}


async def test_a_bundled_call_cannot_say_where_it_is_from(channel):
    (found,) = await by_hand(channel, call_of("who", **{PEER_IP: "192.0.2.1"}))
    assert found == "000000000000 127.0.0.1"


async def test_a_bad_call_is_refused_on_its_own(channel):
    unknown, long, unprintable, good = await by_hand(
        channel,
        call_of("a", "/postroom.api.common.v1.BundleService/Bundle"),
        call_of("b", note="x" * 9000),
        call_of("c", note="two\nlines"),
        call_of("d"),
    )
    assert (type(unknown), good) == (errors.Unsupported, "d")
    assert (long.field, unprintable.field) == ("metadata", "metadata")


@pytest.mark.parametrize("count", [0, 33])
async def test_a_bundle_has_from_one_to_thirty_two_calls(channel, count):
    async with refused(errors.InvalidField, "calls", "32"):
        await by_hand(channel, *[call_of("a")] * count)


async def test_bundled_calls_count_towards_the_limit_on_calls(channel, servicer, monkeypatch):
    monkeypatch.setattr(server, "MAX_CALLS", 2)
    find = finder(channel)
    slow, one_too_many = asyncio.create_task(find("slow")), asyncio.create_task(find("a"))

    assert isinstance(await one_too_many, errors.Throttled)
    servicer.let_go.set()
    assert await slow == "slow"
