"""Finding the queue that a call names, and checking that the caller may use it."""

import re
from functools import lru_cache

from postroom.api.sqs.v1.queue_pb2 import THROUGHPUT_LIMIT_PER_QUEUE
from postroom.kit import policy, tags
from postroom.kit.arns import Arn
from postroom.kit.database import Transaction
from postroom.kit.errors import MissingField, QueueNotFound, Throttled, quoted
from postroom.kit.identity import Caller
from postroom.kit.rates import TokenBucket
from postroom.kit.runtime import Runtime
from sqs_service.queue import Queue
from sqs_service.store import backlogs, queues

_FIFO_CALLS_PER_SECOND = 300
_NAME_OR_ARN = re.compile(r"(?:arn:aws:sqs:([\w-]{1,64}):([0-9]{12}):)?([\w.-]{1,80})", re.ASCII)


@lru_cache(maxsize=1024)
def identify(reference: str, caller: Caller) -> Arn:
    """The ARN that a name or an ARN stands for."""
    if not reference:
        raise MissingField("is required", "queue")
    match = _NAME_OR_ARN.fullmatch(reference)
    if not match:
        raise QueueNotFound(f"there is no queue {quoted(reference)}")
    region, account, name = match.groups()
    return Arn("sqs", region or caller.region, account or caller.account, name)


async def open_queue(
    tx: Transaction, runtime: Runtime, caller: Caller, reference: str, action: str
) -> Queue:
    """`action` is the call's name in access policies."""
    identity = identify(reference, caller)
    queue = await queues.find(tx, identity)
    if queue is None:
        raise QueueNotFound(f"there is no queue {identity}")
    policy.authorize(
        caller,
        action,
        identity,
        queue.behaviour.access_policy,
        strict=runtime.options.strict,
        is_secure=runtime.options.counts_as_secure,
        context=tags.as_condition_keys(queue.tags),
    )
    return queue


async def open_to_change(
    tx: Transaction, runtime: Runtime, caller: Caller, reference: str, action: str
) -> Queue:
    """For a call that changes the queue itself. No other can until this transaction ends."""
    await queues.lock(tx, identify(reference, caller))
    return await open_queue(tx, runtime, caller, reference, action)


async def open_for_messages(
    tx: Transaction,
    runtime: Runtime,
    caller: Caller,
    reference: str,
    action: str,
    is_new_call: bool = True,
) -> Queue:
    """For a call that changes messages. On a FIFO queue such calls take turns."""
    queue = await open_queue(tx, runtime, caller, reference, action)
    if queue.behaviour.fifo:
        is_metered = is_new_call and queue.settings.throughput_limit == THROUGHPUT_LIMIT_PER_QUEUE
        if runtime.options.strict and is_metered and not _quota(queue.arn, action).take():
            raise Throttled(f"a FIFO queue takes {_FIFO_CALLS_PER_SECOND} {action} calls a second")
        await backlogs.lock(tx, queue.backlog_id)
    return queue


@lru_cache(maxsize=4096)
def _quota(queue_arn: str, action: str) -> TokenBucket:
    return TokenBucket(_FIFO_CALLS_PER_SECOND, burst=_FIFO_CALLS_PER_SECOND)
