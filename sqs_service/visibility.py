"""What a consumer can do with a receipt handle: delete the message, or change its timeout."""

from collections.abc import Sequence

from postroom.api.sqs.v1.message_pb2 import VisibilityEntry
from postroom.kit import checks
from postroom.kit.errors import InvalidField, MissingField, PostroomError, ReceiptExpired
from postroom.kit.rpc import Call
from postroom.kit.runtime import Runtime
from postroom.kit.telemetry.conventions import SQS
from postroom.kit.telemetry.message_spans import MessageSpans
from postroom.kit.telemetry.tracing import Span
from sqs_service import access, backlog, counting
from sqs_service.queue import Queue
from sqs_service.queue_settings import MAX_VISIBILITY_TIMEOUT
from sqs_service.receipts import Receipt, Receipts
from sqs_service.store import messages
from sqs_service.store.messages import Row

# For each entry, why it failed, or None.
Refusals = list[PostroomError | None]


async def delete(runtime: Runtime, call: Call, reference: str, handles: Sequence[str]) -> Refusals:
    with MessageSpans(runtime.tracer, SQS) as spans:
        async with runtime.db.transaction() as tx:
            queue = await access.open_for_messages(
                tx, runtime, call.caller, reference, "DeleteMessage"
            )
            if runtime.faults.on:
                runtime.faults.throttle(queue.arn, "DeleteMessage", call.span)
            receipts, refusals = _read_handles(runtime, queue, handles)
            if queue.behaviour.fifo:
                rows = await messages.lock(tx, queue.backlog_id, _row_ids(receipts))
                now = runtime.clock.now()
                for index, receipt in list(receipts.items()):
                    if receipt.row_id in rows and not _is_current(
                        receipt, rows[receipt.row_id], now
                    ):
                        refusals[index] = _lapsed()
                        del receipts[index]
            removed = await backlog.remove(tx, runtime, queue, _row_ids(receipts))
            for _, message_id, traceparent in removed:
                if traceparent:
                    _trace(spans, call, "delete", queue, message_id, traceparent)
    counting.deleted(runtime.metrics, queue.arn, len(handles), len(removed))
    return refusals


async def change(
    runtime: Runtime, call: Call, reference: str, entries: Sequence[VisibilityEntry]
) -> Refusals:
    with MessageSpans(runtime.tracer, SQS) as spans:
        async with runtime.db.transaction() as tx:
            queue = await access.open_for_messages(
                tx, runtime, call.caller, reference, "ChangeMessageVisibility"
            )
            if runtime.faults.on:
                runtime.faults.throttle(queue.arn, "ChangeMessageVisibility", call.span)
            receipts, refusals = _read_handles(
                runtime, queue, [each.receipt_handle for each in entries]
            )
            rows = await messages.lock(tx, queue.backlog_id, _row_ids(receipts))
            now, changes = runtime.clock.now(), {}
            for index, receipt in receipts.items():
                try:
                    timeout = _checked_timeout(entries[index], receipt, now)
                    row = _held_row(queue, receipt, rows.get(receipt.row_id), now)
                except PostroomError as refusal:
                    refusals[index] = refusal
                    continue
                changes[row.id] = now + timeout
                if row.traceparent:
                    _trace(
                        spans,
                        call,
                        "extend" if timeout else "release",
                        queue,
                        row.message_id,
                        row.traceparent,
                    )
            if changes:
                await messages.hide_until(tx, changes)
                runtime.wake_once_visible(tx, queue.arn, min(changes.values()))
            if group_ids := {rows[row_id].group_id for row_id in changes} - {""}:
                await backlog.requeue_groups(tx, runtime, queue, group_ids)
    counting.changed_visibility(runtime.metrics, queue.arn, len(entries))
    return refusals


def _read_handles(
    runtime: Runtime, queue: Queue, handles: Sequence[str]
) -> tuple[dict[int, Receipt], Refusals]:
    """The genuine receipts by their place in the batch, and refusals for the others."""
    reader, receipts = Receipts(runtime.keys, queue), {}
    refusals: Refusals = [None] * len(handles)
    for index, handle in enumerate(handles):
        try:
            receipts[index] = reader.read(handle)
        except PostroomError as refusal:
            refusals[index] = refusal
    return receipts, refusals


def _row_ids(receipts: dict[int, Receipt]) -> list[int]:
    return [receipt.row_id for receipt in receipts.values()]


def _checked_timeout(entry: VisibilityEntry, receipt: Receipt, now: float) -> float:
    field = "visibility_timeout"
    if not entry.HasField("visibility_timeout"):
        raise MissingField("is required", field)
    timeout = checks.seconds_in_range(entry.visibility_timeout, 0, MAX_VISIBILITY_TIMEOUT, field)
    left = max(0, receipt.received_at + MAX_VISIBILITY_TIMEOUT - now)
    if timeout > left:
        raise InvalidField(
            f"must end within 12 hours of the receive, so be from 0 to {int(left)} seconds", field
        )
    return timeout


def _held_row(queue: Queue, receipt: Receipt, row: Row | None, now: float) -> Row:
    if row is None or row.sent_at <= now - queue.behaviour.retention:
        raise ReceiptExpired("is for a message that is no longer in the queue", "receipt_handle")
    if queue.behaviour.fifo and not _is_current(receipt, row, now):
        raise _lapsed()
    return row


def _is_current(receipt: Receipt, row: Row, now: float) -> bool:
    return receipt.receive_count == row.receive_count and row.visible_at > now


def _lapsed() -> ReceiptExpired:
    return ReceiptExpired("has expired, because its visibility timeout ended", "receipt_handle")


def _trace(
    spans: MessageSpans, call: Call, operation: str, queue: Queue, message_id: str, traceparent: str
) -> None:
    """Under the consumer's span if that is in the message's trace, and otherwise under the send."""
    send = Span.parse(traceparent)
    if call.span.sampled and call.span.to_otel().trace_id == send.to_otel().trace_id:
        spans.start(operation, queue.name, message_id, call.span)
    else:
        spans.start(operation, queue.name, message_id, send, links=[call.span])
