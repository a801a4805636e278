"""A queue that triggers a function, as Lambda's event source mapping does.

A trigger is an ordinary consumer, and stores nothing. It deletes what the function has dealt with.
Anything else, after a failure or a crash, returns when its visibility timeout ends.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import grpc
from opentelemetry.trace import SpanKind

from delivery_service.functions import queue_events
from delivery_service.functions.batching import Batcher, Taken
from delivery_service.functions.interface import Function, FunctionFailed, Invocation
from delivery_service.providers import TriggerSettings
from postroom.api.admin.v1.service_pb2 import HistoryEvent
from postroom.api.sqs.v1 import service_pb2 as api
from postroom.api.sqs.v1.message_pb2 import DeleteEntry, VisibilityEntry
from postroom.api.sqs.v1.service_pb2_grpc import QueueServiceStub
from postroom.aws.arns import Arn
from postroom.aws.conventions import SQS
from postroom.aws.filters import Mismatch
from postroom.aws.filters.criteria import FilterCriteria
from postroom.aws.identity import checked_caller
from postroom.kit.errors import TEMPORARY, InvalidState, PostroomError
from postroom.kit.rpc.checks import MAX_BATCH_ENTRIES
from postroom.kit.telemetry.logs import about
from postroom.kit.telemetry.tracing import NO_SPAN, Span, current_span
from postroom.kit.timing.clock import to_duration, to_seconds
from postroom.service.journal.entries import Kind
from postroom.service.message_spans import MessageSpans
from postroom.service.operation import Operation
from postroom.service.runtime import Runtime

logger = logging.getLogger(__name__)

# A long poll that is cancelled may already have received a message, so each is left to finish.
# Polls are short because the end of a window waits, and `settle` may wait, for the current one.
_POLL_SECONDS = 0.25
_WAIT_AFTER_FAILURE = 1
_MOST_TRACED_DELETES = 100
_GRACE_AT_STOP = 3


class Trigger:
    def __init__(
        self,
        runtime: Runtime,
        channel: grpc.aio.Channel,
        queue: Arn,
        settings: TriggerSettings,
        function: Function,
    ) -> None:
        self._runtime = runtime
        self._queues = QueueServiceStub(channel)
        self._settings = settings
        self._function = function
        self._queue = queue
        self._caller = checked_caller(queue.account, queue.region)
        self._function_arn = queue._replace(service="lambda", name=f"function:{settings.function}")
        self._batcher = Batcher(settings.batch_size, settings.batching_window)
        self._criteria = FilterCriteria(settings.filter_criteria)
        self._running: set[asyncio.Task[None]] = set()
        self._settling: list[asyncio.Event] = []
        self._asked_to_settle = asyncio.Event()
        self._visibility = 0.0
        self._problem = ""
        self._is_stopping = False

    async def __aenter__(self) -> None:
        self._loop = asyncio.create_task(self._run())

    async def __aexit__(self, *exception: object) -> None:
        # Cancelling is not enough: gRPC can swallow that, if it comes just as a call completes.
        self._is_stopping = True
        self._loop.cancel()
        tasks = [self._loop, *self._running]
        _, unfinished = await asyncio.wait(tasks, timeout=_GRACE_AT_STOP)
        for task in unfinished:
            task.cancel()
        await asyncio.wait(tasks)

    @property
    def _concurrency(self) -> int:
        limit = self._function.concurrency
        return min(limit, self._settings.max_concurrency or limit)

    async def settle(self) -> None:
        """Return once the function has had every message that no open window is holding."""
        if await self._is_drained():
            return
        settled = asyncio.Event()
        self._settling.append(settled)
        self._asked_to_settle.set()
        await settled.wait()

    async def _is_drained(self) -> bool:
        """The queue's counts can show this at once, without waiting for the poll to end."""
        if self._running:
            await asyncio.wait(self._running)
        # `_run` meets the same error, and reports it.
        with suppress(Exception):
            depth = (await self._read_queue()).depth
            is_busy = self._running or self._batcher or self._problem
            return not (is_busy or depth.available or depth.in_flight)
        return False

    async def _run(self) -> None:
        is_checked, is_first_try = False, True
        while not self._is_stopping:
            # With no call running, an empty receive shows that nothing is left to do.
            settling = 0 if self._running else len(self._settling)
            self._asked_to_settle.clear()
            try:
                if not is_checked:
                    await self._check_queue()
                    is_checked = True
                if await self._step(wait=0 if settling else _POLL_SECONDS):
                    continue
            except Exception as error:
                # The trigger must survive any error, even a reply from the wrong server.
                is_checked = False
                # At start-up, the queue service and its declared queues may be a moment behind.
                if settling or not is_first_try:
                    self._warn_once(error)
            finally:
                is_first_try = False
            for settled in self._settling[:settling]:
                settled.set()
            del self._settling[:settling]
            if not is_checked:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._asked_to_settle.wait(), _WAIT_AFTER_FAILURE)

    async def _check_queue(self) -> None:
        visibility = await self._read_visibility()
        if visibility < (timeout := self._function.settings.timeout):
            raise InvalidState(
                f"the queue's visibility timeout of {visibility:g} seconds is shorter than "
                f"the function's timeout of {timeout}"
            )

    async def _read_queue(self) -> Any:
        request = api.GetQueueRequest(queue=str(self._queue))
        return await self._call(self._queues.GetQueue, request)

    async def _read_visibility(self) -> float:
        queue = (await self._read_queue()).queue
        self._visibility = to_seconds(queue.settings.visibility_timeout)
        return self._visibility

    async def _step(self, wait: float) -> bool:
        """Start a call or take more messages. False if there was nothing to do.

        Every batch gets a call of its own while there is room, so a backlog raises the concurrency.
        """
        clock, batcher = self._runtime.clock, self._batcher
        while len(self._running) >= self._concurrency:
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
        if batcher.is_ready(clock.now()):
            task = asyncio.create_task(self._process(self._take_batches()))
            self._running.add(task)
            task.add_done_callback(self._running.remove)
            return True
        request = api.ReceiveMessagesRequest(
            queue=str(self._queue),
            max_messages=min(MAX_BATCH_ENTRIES, self._settings.batch_size - len(batcher)),
            wait=to_duration(wait),
        )
        messages = (await self._call(self._queues.ReceiveMessages, request)).messages
        self._problem = ""
        unwanted = []
        for received in messages:
            taken = Taken.of(received, self._queue, clock.now())
            if mismatch := await self._criteria.mismatch(taken.record):
                unwanted.append((taken, mismatch))
            else:
                batcher.add(taken)
        if unwanted:
            # A task has a context of its own, so these messages' traces do not outlast the call.
            await asyncio.create_task(self._discard(unwanted))
        return bool(messages)

    async def _discard(self, unwanted: list[tuple[Taken, Mismatch]]) -> None:
        """As in Lambda, a message that the filter criteria do not match is deleted."""
        discarded = []
        with MessageSpans(self._runtime.tracer, SQS) as spans:
            for each, mismatch in unwanted:
                span = spans.start("filter", self._queue.name, each.message_id, each.span)
                span.set(
                    {"faas.invoked_name": self._settings.function, "postroom.reason": str(mismatch)}
                )
                discarded.append(each._replace(span=span))
        reasons = [(each, str(mismatch)) for each, mismatch in unwanted]
        await self._record(HistoryEvent.KIND_TRIGGER_FILTERED, reasons)
        await self._delete(discarded)

    async def _record(self, kind: Kind, details: list[tuple[Taken, str]]) -> None:
        """The trigger works on even if this cannot be stored."""
        with suppress(*TEMPORARY):
            async with Operation(self._runtime) as op:
                for message, detail in details:
                    op.record(
                        kind,
                        str(self._queue),
                        [message.message_id],
                        receive_counts=[message.receive_count],
                        detail=detail,
                        subscriber=self._settings.function,
                    )

    def _take_batches(self) -> list[list[Taken]]:
        """Takes one batch, or all of a FIFO queue's, since those must run one after another."""
        batches = [self._batcher.take_batch()]
        while self._settings.is_fifo and self._batcher:
            batches.append(self._batcher.take_batch())
        return batches

    async def _process(self, batches: list[list[Taken]]) -> None:
        heartbeat = asyncio.create_task(self._heartbeat(batches))
        try:
            while batches:
                done = await self._call_function(batches[0])
                await self._delete(done)
                if len(done) < len(batches.pop(0)):
                    return
        except Exception as error:
            self._warn_once(error)
        finally:
            batches.clear()
            heartbeat.cancel()

    async def _heartbeat(self, batches: list[list[Taken]]) -> None:
        """Extends the messages' leases, because a call may wait for a busy function.

        Otherwise they would become visible, run twice and use up their receives without failing.
        """
        while batches:
            await asyncio.sleep(max(self._visibility, 1) / 2)
            try:
                timeout = to_duration(await self._read_visibility())
                entries = [
                    VisibilityEntry(receipt_handle=each.receipt_handle, visibility_timeout=timeout)
                    for each in chain.from_iterable(batches)
                ]
                await self._call_in_batches(
                    self._queues.ChangeVisibilityBatch, api.ChangeVisibilityBatchRequest, entries
                )
            except Exception as error:
                self._warn_once(error)

    async def _call_function(self, batch: list[Taken]) -> list[Taken]:
        """Returns the messages that the function handled."""
        ids = {each.message_id for each in batch}
        event = queue_events.event_of(each.record for each in batch)
        with MessageSpans(self._runtime.tracer, SQS) as spans:
            started = self._start_spans(spans, batch)
            lead = next(iter(started.values()), batch[0].span)
            failed = set()
            failure = FunctionFailed("the function listed it in batchItemFailures")
            try:
                result = await self._function.call(Invocation(str(self._function_arn), event, lead))
                if self._settings.report_batch_item_failures:
                    failed = queue_events.failed_ids(result, ids)
            except FunctionFailed as error:
                failed, failure = ids, error
                logger.warning(
                    "%s failed on a batch: %s", self._settings.function, error, extra=about(lead)
                )
            for message_id in failed & started.keys():
                started[message_id].fail(failure.error_type, str(failure))
        if failed:
            reasons = [(each, str(failure)) for each in batch if each.message_id in failed]
            await self._record(HistoryEvent.KIND_FUNCTION_FAILED, reasons)
        done = [each for each in batch if each.message_id not in failed]
        return [each._replace(span=started.get(each.message_id, each.span)) for each in done]

    def _start_spans(self, spans: MessageSpans, batch: list[Taken]) -> dict[str, Span]:
        """Starts a span for each sampled message. The first is the parent of the function's."""
        started: dict[str, Span] = {}
        for each in batch:
            if each.span.sampled:
                links = [next(iter(started.values()))] if started else []
                started[each.message_id] = span = spans.start(
                    "process",
                    self._queue.name,
                    each.message_id,
                    each.span,
                    SpanKind.CONSUMER,
                    links=links,
                )
                span.set({"faas.invoked_name": self._settings.function})
        return started

    async def _delete(self, done: list[Taken]) -> None:
        """A call belongs to one trace, so each has its own, and the other messages share one."""
        by_trace: defaultdict[int, list[Taken]] = defaultdict(list)
        for each in done:
            is_traced = each.span.sampled and len(by_trace) < _MOST_TRACED_DELETES
            by_trace[each.span.to_otel().trace_id if is_traced else 0].append(each)
        for trace_id, batch in by_trace.items():
            current_span.set(batch[0].span if trace_id else NO_SPAN)
            entries = [DeleteEntry(receipt_handle=each.receipt_handle) for each in batch]
            await self._call_in_batches(
                self._queues.DeleteMessageBatch, api.DeleteMessageBatchRequest, entries
            )

    async def _call_in_batches(
        self,
        method: Callable[..., Awaitable[Any]],
        request_type: Callable[..., object],
        entries: Sequence[object],
    ) -> None:
        for start in range(0, len(entries), MAX_BATCH_ENTRIES):
            some = entries[start : start + MAX_BATCH_ENTRIES]
            await self._call(method, request_type(queue=str(self._queue), entries=some))

    async def _call(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        try:
            return await method(request, metadata=self._caller.metadata)
        except grpc.RpcError as error:
            raise PostroomError.from_rpc(error) from None

    def _warn_once(self, error: Exception) -> None:
        problem = str(error) if isinstance(error, PostroomError) else type(error).__name__
        if problem != self._problem:
            function = self._settings.function
            logger.warning("%s cannot trigger %s for now: %s", self._queue.name, function, problem)
        self._problem = problem
