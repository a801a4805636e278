"""Gathering a queue's messages until there are enough to call a function with."""

from itertools import accumulate, islice
from typing import NamedTuple

from delivery_service.functions import queue_events
from delivery_service.functions.interface import MAX_PAYLOAD_BYTES
from postroom.api.sqs.v1.message_pb2 import ReceivedMessage
from postroom.aws.arns import Arn
from postroom.kit.telemetry.tracing import Span

_ROOM = MAX_PAYLOAD_BYTES - len(queue_events.event_of([]))


class Taken(NamedTuple):
    message_id: str
    receipt_handle: str
    span: Span
    record: bytes
    taken_at: float
    receive_count: int

    @classmethod
    def of(cls, received: ReceivedMessage, queue: Arn, now: float) -> "Taken":
        message, record = received.message, queue_events.record_of(received, queue)
        span = Span.read(message.trace)
        return cls(message.id, received.receipt_handle, span, record, now, received.receive_count)

    @property
    def size(self) -> int:
        """The size includes the comma that follows the record in the event."""
        return len(self.record) + 1


class Batcher:
    def __init__(self, batch_size: int, window: float) -> None:
        self._batch_size = batch_size
        self._window = window
        # The key is the id, as a window longer than the visibility timeout gets a message twice.
        self._taken: dict[str, Taken] = {}
        self._size = 0

    def __len__(self) -> int:
        return len(self._taken)

    def add(self, taken: Taken) -> None:
        if earlier := self._taken.get(taken.message_id):
            self._size -= earlier.size
            taken = taken._replace(taken_at=earlier.taken_at)
        self._taken[taken.message_id] = taken
        self._size += taken.size

    def is_ready(self, now: float) -> bool:
        if not self._taken:
            return False
        has_waited = now >= next(iter(self._taken.values())).taken_at + self._window
        return has_waited or len(self) >= self._batch_size or self._size >= _ROOM

    def take_batch(self) -> list[Taken]:
        """What does not fit in one event stays for the next. The first message always fits."""
        totals = accumulate(each.size for each in self._taken.values())
        count = max(1, sum(total <= _ROOM for total in totals))
        batch = list(islice(self._taken.values(), count))
        for each in batch:
            del self._taken[each.message_id]
            self._size -= each.size
        return batch
