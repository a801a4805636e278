"""The form that creates a queue."""

from starlette.responses import Response

from console_service.web.access_policies import policy_in
from console_service.web.forms import Form
from console_service.web.surveys import survey_queues
from console_service.web.visit import Visit
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.sqs.v1 import queue_pb2
from postroom.api.sqs.v1.queue_pb2 import DeadLetterPolicy, DeadLetterSourcePolicy, QueueSettings
from postroom.api.sqs.v1.service_pb2 import CreateQueueRequest
from postroom.kit.errors import MissingField

_SOURCE_PERMISSIONS = {
    "none": DeadLetterSourcePolicy.PERMISSION_DENY_ALL,
    "listed": DeadLetterSourcePolicy.PERMISSION_BY_QUEUE,
}


async def show(visit: Visit) -> Response:
    existing = await survey_queues(visit)
    return await visit.page("new_queue.html", queue_arns=existing.by_arn)


async def create(visit: Visit) -> Response:
    form, name = visit.form, visit.form.text("name").strip()
    settings = QueueSettings(
        visibility_timeout=form.duration("visibility_timeout"),
        delay=form.duration("delay"),
        retention=form.duration("retention"),
        receive_wait=form.duration("receive_wait"),
        max_message_bytes=form.number("max_message_bytes"),
        access_policy=policy_in(form, visit.arn("sqs", name)),
        dead_letter_policy=_dead_letter_policy(visit),
        dead_letter_source_policy=_source_policy(visit),
    )
    settings.MergeFrom(_encryption(form))
    if form.flag("fifo"):
        settings.fifo = True
        settings.content_based_deduplication = form.flag("content_based_deduplication")
        if form.flag("high_throughput"):
            settings.deduplication_scope = DEDUPLICATION_SCOPE_MESSAGE_GROUP
            settings.throughput_limit = queue_pb2.THROUGHPUT_LIMIT_PER_MESSAGE_GROUP
    request = CreateQueueRequest(name=name, settings=settings, tags=form.tags())
    await visit.call(visit.services.queues.CreateQueue, request)
    return visit.done("created", "queues", name)


def _encryption(form: Form) -> QueueSettings:
    if form.text("encryption") != "kms":
        return QueueSettings(managed_encryption=form.text("encryption") != "off")
    if not (key := form.optional("kms_key_id")):
        raise MissingField("is required", "kms_key_id")
    return QueueSettings(
        kms_key_id=key, data_key_reuse_period=form.duration("data_key_reuse_period")
    )


def _dead_letter_policy(visit: Visit) -> DeadLetterPolicy | None:
    queue = visit.form.optional("dead_letter_policy.queue_arn")
    count = visit.form.number("dead_letter_policy.max_receive_count")
    if queue is None:
        if count is not None:
            raise MissingField("is required with a number of receives", "dead_letter_policy")
        return None
    return DeadLetterPolicy(
        queue_arn=visit.queue_arn(queue), max_receive_count=10 if count is None else count
    )


def _source_policy(visit: Visit) -> DeadLetterSourcePolicy | None:
    if (permission := _SOURCE_PERMISSIONS.get(visit.form.text("sources"))) is None:
        return None
    is_listed = permission == DeadLetterSourcePolicy.PERMISSION_BY_QUEUE
    names = visit.form.words("dead_letter_source_policy") if is_listed else []
    return DeadLetterSourcePolicy(
        permission=permission, source_queue_arns=map(visit.queue_arn, names)
    )
