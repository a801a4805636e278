"""Asking the services what they recorded about a message, and what they hold of it now."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import grpc

from postroom.api.admin.v1.service_pb2 import GetClockRequest, HistoryEvent, ReadJournalRequest
from postroom.api.admin.v1.service_pb2_grpc import AdminServiceStub
from postroom.api.delivery.v1.service_pb2 import GetDeliveryStatusRequest
from postroom.api.delivery.v1.service_pb2_grpc import DeliveryServiceStub
from postroom.api.delivery.v1.status_pb2 import PendingDelivery
from postroom.api.sns.v1 import locator_pb2 as sns
from postroom.api.sns.v1.locator_pb2_grpc import OutboxLocatorServiceStub
from postroom.api.sqs.v1 import locator_pb2 as sqs
from postroom.api.sqs.v1.locator_pb2_grpc import QueueLocatorServiceStub
from postroom.aws.message_ids import Birth
from postroom.kit.rpc.checks import MAX_BATCH_ENTRIES
from postroom.kit.timing.clock import to_seconds
from postroom.service.journal.reading import origin_of

Channels = Callable[[str], grpc.aio.Channel]

_TIMEOUT = 5
_MOST_PENDING = 500


@dataclass
class Evidence:
    message_id: str
    birth: Birth
    # This is on the server's clock, which may have been advanced.
    now: float = field(default_factory=time.time)

    topic_events: list[HistoryEvent] = field(default_factory=list)
    delivery_events: list[HistoryEvent] = field(default_factory=list)
    outbox: sns.LocateMessageResponse = field(default_factory=sns.LocateMessageResponse)
    pending: list[PendingDelivery] = field(default_factory=list)
    # These two are keyed by message id, and include the message's copies and redrives.
    queue_events: dict[str, list[HistoryEvent]] = field(default_factory=lambda: defaultdict(list))
    held: dict[str, sqs.HeldMessage] = field(default_factory=dict)

    # With any of these, an absence proves nothing.
    unreachable: list[str] = field(default_factory=list)
    is_truncated: bool = False
    is_older_than_a_journal: bool = False

    @property
    def is_complete(self) -> bool:
        return not (self.unreachable or self.is_truncated)

    @property
    def is_empty(self) -> bool:
        events = self.topic_events or self.delivery_events or self.queue_events
        return not (events or self.outbox.in_outbox or self.pending or self.held)


async def gather(channels: Channels, message_id: str, birth: Birth) -> Evidence:
    found = Evidence(message_id, birth)
    origin_id = await _read_journals(channels, found)
    await _read_present_state(channels, found, origin_id)
    return found


async def _read_journals(channels: Channels, found: Evidence) -> str:
    """Returns the id by which to look for the message's relatives."""
    message_id = found.message_id
    if found.birth.on_a_topic:
        found.topic_events = await _read(channels, "sns", found, [message_id])
    events = await _read(channels, "sqs", found, [message_id])
    origin_id = origin_of(message_id, events)
    # A redrive gives a new id, whose events are found by the origin that the two share.
    if origin_id != message_id and any(each.kind == HistoryEvent.KIND_REDRIVEN for each in events):
        events = await _read(channels, "sqs", found, [message_id, origin_id])
    for event in events:
        found.queue_events[event.message_id].append(event)

    # The delivery service also knows what a trigger's function did with a message that it received.
    ids = {each.message_id for each in events if each.kind == HistoryEvent.KIND_RECEIVED}
    if wanted := [message_id] * found.birth.on_a_topic + list(islice(ids, MAX_BATCH_ENTRIES - 1)):
        for event in await _read(channels, "delivery", found, wanted):
            if event.message_id in ids:
                _add_report(event, found.queue_events[event.message_id])
            else:
                found.delivery_events.append(event)
    return origin_id


def _add_report(report: HistoryEvent, in_queue: list[HistoryEvent]) -> None:
    """A trigger reports after its receive and before its delete, whatever the two clocks say."""
    time = report.event_time.ToMicroseconds()
    is_discard = report.kind == HistoryEvent.KIND_TRIGGER_FILTERED
    for event in in_queue:
        if event.kind == HistoryEvent.KIND_RECEIVED and event.receive_count == report.receive_count:
            time = max(time, event.event_time.ToMicroseconds() + 1)
        elif event.kind == HistoryEvent.KIND_DELETED and is_discard:
            time = min(time, event.event_time.ToMicroseconds() - 1)
    report.event_time.FromMicroseconds(time)
    in_queue.append(report)


async def _read(
    channels: Channels, service: str, found: Evidence, ids: Collection[str]
) -> list[HistoryEvent]:
    with _noting_outage(found, service):
        request = ReadJournalRequest(message_ids=ids)
        journal = await AdminServiceStub(channels(service)).ReadJournal(request, timeout=_TIMEOUT)
        found.is_truncated |= journal.truncated
        found.is_older_than_a_journal |= to_seconds(journal.start_time) >= found.birth.time
        return list(journal.events)
    return []


async def _read_present_state(channels: Channels, found: Evidence, origin_id: str) -> None:
    """The services are asked in the order that messages flow, so a moving one is not missed."""
    if found.birth.on_a_topic and "sns" not in found.unreachable:
        with _noting_outage(found, "sns"):
            found.outbox = await OutboxLocatorServiceStub(channels("sns")).LocateMessage(
                sns.LocateMessageRequest(message_id=found.message_id), timeout=_TIMEOUT
            )
    if found.birth.on_a_topic and "delivery" not in found.unreachable:
        with _noting_outage(found, "delivery"):
            status = await DeliveryServiceStub(channels("delivery")).GetDeliveryStatus(
                GetDeliveryStatusRequest(message_id=found.message_id), timeout=_TIMEOUT
            )
            found.pending = list(status.pending)
            found.is_truncated |= len(found.pending) == _MOST_PENDING
    if "sqs" not in found.unreachable:
        with _noting_outage(found, "sqs"):
            locator = QueueLocatorServiceStub(channels("sqs"))
            for wanted in dict.fromkeys((found.message_id, origin_id)):
                request = sqs.LocateMessageRequest(message_id=wanted, held_only=True)
                located = await locator.LocateMessage(request, timeout=_TIMEOUT)
                found.held |= {each.message_id: each for each in located.held}
                # A copy's story does not need all of its siblings.
                found.is_truncated |= located.truncated and found.birth.on_a_topic
            admin = AdminServiceStub(channels("sqs"))
            found.now = to_seconds((await admin.GetClock(GetClockRequest(), timeout=_TIMEOUT)).time)


@contextmanager
def _noting_outage(found: Evidence, service: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError:
        found.unreachable.append(service)
