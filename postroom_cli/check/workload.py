"""Producers and consumers on four routes, which write down all that they do and see."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import grpc

from postroom.api.admin.v1 import service_pb2 as admin
from postroom.api.admin.v1.service_pb2_grpc import AdminServiceStub
from postroom.api.delivery.v1.notification_pb2 import PROTOCOL_SQS
from postroom.api.sns.v1 import service_pb2 as sns
from postroom.api.sns.v1.service_pb2_grpc import TopicServiceStub
from postroom.api.sns.v1.subscription_pb2 import SubscriptionSettings
from postroom.api.sns.v1.topic_pb2 import TopicSettings
from postroom.api.sqs.v1 import service_pb2 as sqs
from postroom.api.sqs.v1.queue_pb2 import QueueSettings
from postroom.api.sqs.v1.service_pb2_grpc import QueueServiceStub
from postroom.kit.backoff import AWS_ENDPOINTS
from postroom.kit.clock import to_duration
from postroom.kit.errors import TEMPORARY, PostroomError, StorageFull
from postroom_cli.check.history import Fate, History, Receive, Seen, Value

# Each is a queue of that name, and the last two have a topic in front of it.
ROUTES = ("queue", "queue.fifo", "topic", "topic.fifo")
GROUPS = range(4)
CONSUMERS = range(2)

_VISIBILITY_TIMEOUT = 3
# How often a consumer drops what it received, as one that crashes would.
_FORGETFULNESS = 0.01
_DEADLINE = 2.5
_PAUSE_AFTER_FAILURE = 0.25
_PAUSE_AFTER_FAILED_SEND = 1.0


class Workload:
    def __init__(
        self, channels: dict[str, grpc.aio.Channel], seed: int, largest_batch: int
    ) -> None:
        self._largest_batch = largest_batch
        self.history = History(_VISIBILITY_TIMEOUT)
        self._queues = QueueServiceStub(channels["sqs"])
        self._topics = TopicServiceStub(channels["sns"])
        self._admins = {name: AdminServiceStub(channel) for name, channel in channels.items()}
        self._seed = seed
        self._is_drained = False

    async def set_up(self) -> None:
        for route in ROUTES:
            fifo = route.endswith(".fifo") or None
            settings = QueueSettings(fifo=fifo, visibility_timeout=to_duration(_VISIBILITY_TIMEOUT))
            created = await _insist(
                self._queues.CreateQueue, sqs.CreateQueueRequest(name=route, settings=settings)
            )
            if route.startswith("topic"):
                await _insist(
                    self._topics.CreateTopic,
                    sns.CreateTopicRequest(name=route, settings=TopicSettings(fifo=fifo)),
                )
                raw = SubscriptionSettings(raw_delivery=True)
                subscribe = sns.SubscribeRequest(
                    topic=route, protocol=PROTOCOL_SQS, endpoint=created.queue.arn, settings=raw
                )
                await _insist(self._topics.Subscribe, subscribe)

    async def produce(self, route: str, group: int, take: Callable[[int], Awaitable[int]]) -> None:
        """`take` is asked for a number of messages, and says how many may be sent."""
        chance, first = random.Random(f"{self._seed} {route} {group}"), 0
        largest = self._largest_batch
        while count := await take(min(largest, chance.randint(1, self._largest_batch))):
            values = [Value(route, group, number) for number in range(first, first + count)]
            first += count
            # A FIFO send is safe to repeat, and must be, or its group would have a gap.
            while not (is_acknowledged := await self._send(values) is Fate.ACKNOWLEDGED):
                await asyncio.sleep(_PAUSE_AFTER_FAILED_SEND)
                if not values[0].is_fifo:
                    break
            # One at a time until the service is back, so that a long outage spends few messages.
            largest = self._largest_batch if is_acknowledged else 1

    async def _send(self, values: list[Value]) -> Fate:
        route, history = values[0].route, self.history
        request: Any = (
            sns.PublishBatchRequest(topic=route)
            if route.startswith("topic")
            else sqs.SendMessageBatchRequest(queue=route)
        )
        method: Any = (
            self._topics.PublishBatch
            if route.startswith("topic")
            else self._queues.SendMessageBatch
        )
        for value in values:
            message = request.entries.add().message
            message.body = str(value)
            if value.is_fifo:
                message.group_id, message.deduplication_id = str(value.group), str(value)
        was_tried_before = values[0] in history.fates
        try:
            await _call(method, request)
            fate = Fate.ACKNOWLEDGED
            history.sends_acknowledged += len(values)
        except PostroomError as error:
            fate = (
                Fate.REFUSED
                if isinstance(error, StorageFull) and not was_tried_before
                else Fate.UNKNOWN
            )
        if not was_tried_before:
            history.sends_tried += len(values)
        history.fates.update(dict.fromkeys(values, fate))
        return fate

    async def consume(self, route: str, number: int) -> None:
        chance = random.Random(f"{self._seed} {route} consumer {number}")
        while not self._is_drained:
            try:
                await self._consume_once(route, chance)
            except PostroomError:
                await asyncio.sleep(_PAUSE_AFTER_FAILURE)

    async def _consume_once(self, route: str, chance: random.Random) -> None:
        history, began = self.history, time.monotonic()
        receive = sqs.ReceiveMessagesRequest(
            queue=route,
            max_messages=chance.randint(1, 2 * self._largest_batch),
            wait=to_duration(1),
        )
        received = list((await _call(self._queues.ReceiveMessages, receive)).messages)
        if not received:
            return
        seen = [
            Seen(Value.parse(each.message.body), each.message.id, each.receive_count)
            for each in received
        ]
        history.receives.append(Receive(began, time.monotonic(), seen))
        if chance.random() < _FORGETFULNESS:
            return

        delete, began = sqs.DeleteMessageBatchRequest(queue=route), time.monotonic()
        for each, (value, _, _) in zip(received, seen, strict=True):
            delete.entries.add(receipt_handle=each.receipt_handle)
            history.first_delete_began.setdefault(value, began)
        results = (await _call(self._queues.DeleteMessageBatch, delete)).results
        ended = time.monotonic()
        for result, (value, _, _) in zip(results, seen, strict=True):
            if not result.HasField("error"):
                history.first_delete_acknowledged.setdefault(value, ended)

    async def until_drained(self) -> None:
        """Nothing can be called lost before the outboxes, lanes and queues are empty."""
        while any(topic.in_outbox for topic in (await self._metrics("sns")).topics):
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)
        await self._hurry_retries()
        while any(each.pending for each in (await self._metrics("delivery")).subscriptions):
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)
        while any(each.available or each.in_flight for each in (await self._metrics("sqs")).queues):
            await asyncio.sleep(_PAUSE_AFTER_FAILURE)
        self._is_drained = True

    async def _metrics(self, service: str) -> Any:
        return await _insist(self._admins[service].GetMetrics, admin.GetMetricsRequest())

    async def _hurry_retries(self) -> None:
        """Only the delivery service's clock moves, so no lease in a queue is cut short."""
        offset = to_duration(AWS_ENDPOINTS.max_delay)
        await _insist(self._admins["delivery"].SetClock, admin.SetClockRequest(offset=offset))


async def _call(method: Callable[..., Awaitable[Any]], request: object) -> Any:
    try:
        return await method(request, timeout=_DEADLINE, wait_for_ready=True)
    except grpc.RpcError as error:
        # grpc.aio turns a cancellation that comes just as its call ends into an error.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None
        raise PostroomError.from_rpc(error) from None


async def _insist(method: Callable[..., Awaitable[Any]], request: object) -> Any:
    while True:
        with suppress(*TEMPORARY):
            return await _call(method, request)
        await asyncio.sleep(_PAUSE_AFTER_FAILURE)
