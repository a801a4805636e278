"""What the spans say about a message and its relatives."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from console_service.otlp import ReceivedSpan
from console_service.store import TraceStore
from console_service.views import SpanView, view_trace

_MOST_SPANS = 10_000
_MOST_TRACES = 20

_Seconds = Annotated[float, Meta(ge=0, le=1e10)]


class Facts(Struct):
    """The attributes of a span that a story uses. docs/reference/tracing.md explains them."""

    message_id: str = field(name="messaging.message.id")
    operation: str = field(name="messaging.operation.name", default="")
    destination: str = field(name="messaging.destination.name", default="")
    error: str = field(name="error.type", default="")
    function: str = field(name="faas.invoked_name", default="")
    topic_arn: str = field(name="aws.sns.topic.arn", default="")
    queue_arn: str = field(name="postroom.queue_arn", default="")
    origin_id: str = field(name="postroom.origin_id", default="")
    redriven_from: str = field(name="postroom.redriven_from", default="")
    is_duplicate: bool = field(name="postroom.duplicate", default=False)
    aws_would_refuse: str = field(name="postroom.aws_would_refuse", default="")
    delay: _Seconds = field(name="postroom.delay_seconds", default=0)
    receive_count: int = field(name="postroom.receive_count", default=0)
    recipients: int = field(name="postroom.recipients", default=0)
    subscription: str = field(name="postroom.subscription", default="")
    protocol: str = field(name="postroom.protocol", default="")
    attempt: int = field(name="postroom.attempt", default=0)
    is_dead_letter: bool = field(name="postroom.dead_letter", default=False)
    fault: str = field(name="postroom.fault", default="")
    clock_offset: _Seconds = field(name="postroom.clock_offset", default=0)


class Mark(Struct):
    """A span about one message."""

    facts: Facts
    span: SpanView
    # On the server's clock.
    time: float

    @property
    def operation(self) -> str:
        """Empty for an application's span, which may use the same words for other things."""
        return self.facts.operation if self.span.service.startswith("postroom-") else ""


class Marks(Struct):
    # Each list is in order of time.
    by_message: dict[str, list[Mark]]
    # The send that each redrive made, by the id that it replaced.
    redrives: dict[str, Mark]
    truncated: bool

    def of(self, message_id: str, *operations: str) -> list[Mark]:
        marks = self.by_message.get(message_id, [])
        return [each for each in marks if each.operation in operations] if operations else marks


def read_marks(store: TraceStore, message_id: str, with_copies: bool) -> Marks:
    own = store.spans_about(message_id, _MOST_SPANS)
    by_message, room = {message_id: _marks(own)}, _MOST_SPANS - len(own)
    for relative in _relatives(store, message_id, by_message[message_id], with_copies):
        if room > 0 and relative not in by_message:
            spans = store.spans_about(relative, room)
            by_message[relative], room = _marks(spans), room - len(spans)
    every = (each for marks in by_message.values() for each in marks)
    redrives = {each.facts.redriven_from: each for each in every if each.facts.redriven_from}
    return Marks(by_message, redrives, truncated=room <= 0)


def _relatives(
    store: TraceStore, message_id: str, own: list[Mark], with_copies: bool
) -> Iterator[str]:
    """Copies and redriven messages stay in their trace, where each one's send names its origin."""
    sends = [each.facts for each in own if each.operation == "send" and not each.facts.is_duplicate]
    origin_id = (sends and sends[0].origin_id) or message_id
    for trace_id in list(dict.fromkeys(each.span.trace_id for each in own))[:_MOST_TRACES]:
        for mark in _marks(store.spans_holding(bytes.fromhex(trace_id), origin_id, _MOST_SPANS)):
            facts = mark.facts
            is_relative = facts.origin_id == origin_id and not facts.is_duplicate
            if is_relative and (with_copies or facts.redriven_from):
                yield facts.message_id


def _marks(spans: Sequence[ReceivedSpan]) -> list[Mark]:
    marks, offset = [], 0.0
    for span in sorted(view_trace(spans).spans if spans else (), key=_real_time):
        # Anyone can send a span, with attributes of any type.
        with suppress(msgspec.ValidationError):
            facts = msgspec.convert(span.attributes, Facts)
            # An application does not know the offset, so its span has that of the one before.
            offset = max(offset, facts.clock_offset)
            marks.append(Mark(facts, span, _real_time(span) + offset))
    return marks


def _real_time(span: SpanView) -> float:
    """A wait ends in its receive, and processing in its result. The rest begin with their event."""
    is_told_at_its_end = span.kind == "consumer" or span.name.startswith("wait ")
    return (span.end_time_us if is_told_at_its_end else span.start_time_us) / 1e6
