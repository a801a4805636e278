"""Sending: from an application, or handed over by the delivery service."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct, structs
from opentelemetry.trace import SpanKind

from postroom.api.admin.v1.service_pb2 import HistoryEvent
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.sqs.v1.message_pb2 import Message, NewMessage
from postroom.api.sqs.v1.service_pb2 import AcceptHandOverRequest
from postroom.kit import deduplication, hand_overs, history, message_ids
from postroom.kit.clock import to_seconds
from postroom.kit.database import Transaction
from postroom.kit.errors import AccessDenied, InvalidField, PostroomError
from postroom.kit.rpc import Call
from postroom.kit.runtime import Runtime
from postroom.kit.telemetry.conventions import SQS
from postroom.kit.telemetry.logs import about
from postroom.kit.telemetry.message_spans import MessageSpans, parent_of
from postroom.kit.telemetry.tracing import Span
from sqs_service import access, backlog, counting, message_rules, retention
from sqs_service.queue import Queue

logger = logging.getLogger(__name__)

# A topic's envelope can outgrow the largest message, and a queue's own limit does not apply to it.
_MAX_HAND_OVER_BYTES = 3 * 1024 * 1024


class _Accepted(Struct):
    message: Message
    delay: float
    span: Span
    # The time from which its deduplication window is measured.
    produced_at: float
    origin_id: str | None = None


async def send(
    runtime: Runtime, call: Call, reference: str, batch: Sequence[NewMessage]
) -> list[Message | PostroomError]:
    """Store the messages that are valid, and give each one's fate."""
    results: list[Message | PostroomError] = []
    with MessageSpans(runtime.tracer, SQS) as spans:
        async with runtime.db.transaction() as tx:
            queue = await access.open_for_messages(
                tx, runtime, call.caller, reference, "SendMessage"
            )
            if runtime.faults.on:
                runtime.faults.throttle(queue.arn, "SendMessage", call.span)
            now, accepted = runtime.clock.now(), []
            sender, max_bytes = call.caller.account, queue.behaviour.max_message_bytes
            for new in batch:
                if queue.behaviour.fifo:
                    message_rules.require_fifo_ids(new, queue)
                try:
                    message, delay = message_rules.accept(new, queue, sender, max_bytes, now)
                except PostroomError as refusal:
                    results.append(refusal)
                    continue
                results.append(message)
                accepted.append(
                    _Accepted(message, delay, _span(spans, call, queue, new, message), now)
                )
            stored = await _store(tx, runtime, queue, accepted, now)
    counting.sent(runtime.metrics, queue.arn, batch, stored)
    return results


async def accept_hand_over(
    runtime: Runtime, call: Call, request: AcceptHandOverRequest
) -> list[Message | PostroomError]:
    """Like `send`, except that entries which were stored by an earlier call are skipped."""
    hand_overs.check_stream(request.stream)
    # An entry out of order would be taken for a repeat, and lost.
    if any(a >= b for a, b in pairwise([0, *(entry.position for entry in request.entries)])):
        raise InvalidField("must have positions that are above 0 and rise", "entries")
    if any(
        each.origin_id and not message_ids.FORM.fullmatch(each.origin_id)
        for each in request.entries
    ):
        raise InvalidField("must be an id that Publish returned", "origin_id")
    results: list[Message | PostroomError] = []
    with MessageSpans(runtime.tracer, SQS) as spans:
        async with runtime.db.transaction() as tx:
            queue = await access.open_for_messages(
                tx, runtime, call.caller, request.queue, "SendMessage"
            )
            if runtime.options.strict and queue.settings.kms_key_id == "alias/aws/sqs":
                raise AccessDenied(f"{queue.arn} uses the key alias/aws/sqs, which SNS may not use")
            now, accepted = runtime.clock.now(), []
            position = (await hand_overs.last_accepted(tx, request.stream)).position
            for entry in request.entries:
                new = entry.message
                # A repeat is checked too: if it was refused, its sender has not heard that yet.
                try:
                    if queue.behaviour.fifo:
                        message_rules.require_fifo_ids(new, queue)
                    message, delay = message_rules.accept(
                        new, queue, call.caller.principal, _MAX_HAND_OVER_BYTES, now
                    )
                except PostroomError as refusal:
                    results.append(refusal)
                    continue
                if entry.position <= position:
                    results.append(Message())
                    continue
                position = entry.position
                span = _span(spans, call, queue, new, message)
                if not queue.behaviour.access_policy:
                    _warn_that_aws_would_refuse(queue.arn, span)
                    span.set(
                        {"postroom.aws_would_refuse": "the queue has no policy that admits SNS"}
                    )
                results.append(message)
                accepted.append(
                    _Accepted(
                        message,
                        delay,
                        span,
                        to_seconds(entry.publish_time) or now,
                        entry.origin_id or None,
                    )
                )
            stored = await _store(tx, runtime, queue, accepted, now)
            await hand_overs.accept_up_to(tx, request.stream, hand_overs.Place(position))
    counting.handed_over(runtime.metrics, queue.arn, [each.message for each in accepted], stored)
    return results


def _span(spans: MessageSpans, call: Call, queue: Queue, new: NewMessage, message: Message) -> Span:
    parent = parent_of(new.trace, call.span) if new.HasField("trace") else call.span
    return spans.start("send", queue.name, message.id, parent, SpanKind.PRODUCER)


async def _store(
    tx: Transaction, runtime: Runtime, queue: Queue, accepted: list[_Accepted], now: float
) -> int:
    """Gives the number of messages that are new."""
    if queue.behaviour.fifo:
        accepted = await _without_duplicates(tx, runtime, queue, accepted, now)
    count = len(accepted)
    if runtime.faults.on:
        accepted = [
            structs.replace(each, delay=delay)
            for each in accepted
            for delay in runtime.faults.arrivals(queue.arn, each.delay, each.span)
        ]
    rows = [
        backlog.new_row(runtime, queue, each.message, each.span, now, each.delay, each.origin_id)
        for each in accepted
    ]
    await backlog.add(tx, runtime, queue, rows)
    return count


async def _without_duplicates(
    tx: Transaction, runtime: Runtime, queue: Queue, accepted: list[_Accepted], now: float
) -> list[_Accepted]:
    """Number FIFO messages. A duplicate takes its original's id and number, and is left out."""
    per_group = queue.settings.deduplication_scope == DEDUPLICATION_SCOPE_MESSAGE_GROUP
    positions = await backlog.reserve_positions(tx, queue, len(accepted), now)
    claims = [
        deduplication.Claim(
            deduplication.digest(
                runtime.keys, each.message.deduplication_id, each.message.group_id, per_group
            ),
            deduplication.Original(each.message.id, position),
            each.produced_at,
        )
        for each, position in zip(accepted, positions, strict=True)
    ]
    originals = await deduplication.claim(tx, queue.backlog_id, claims)
    fresh, repeats = [], []
    for each, claim, original in zip(accepted, claims, originals, strict=True):
        message = each.message
        message.sequence_number = hand_overs.sequence_number(original.position)
        if original == claim.candidate:
            fresh.append(each)
        else:
            message.id = original.message_id
            each.span.set({"messaging.message.id": message.id, "postroom.duplicate": True})
            repeats.append(
                history.Event(
                    message.id, HistoryEvent.KIND_DUPLICATE, queue.arn, origin_id=each.origin_id
                )
            )
    await history.record(tx, repeats, now)
    await retention.sweep_by(tx, runtime, queue, now + deduplication.WINDOW)
    return fresh


@lru_cache(maxsize=4096)
def _mentions(queue_arn: str) -> Iterator[int]:
    return itertools.count()


def _warn_that_aws_would_refuse(queue_arn: str, span: Span) -> None:
    """Once for each queue."""
    if next(_mentions(queue_arn)):
        return
    logger.warning(
        "%s has no access policy. It accepts its account's topics here, but on AWS, and with "
        "--strict, it would refuse them.",
        queue_arn,
        extra=about(span),
    )
