"""The form that creates a queue, or edits one."""

from starlette.responses import Response

from console_service.web import edits
from console_service.web.access_policies import policy_in, policy_inputs
from console_service.web.forms import Form, inputs_named_after
from console_service.web.surveys import survey_queues
from console_service.web.templating import short_name
from console_service.web.visit import Visit
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.sqs.v1 import service_pb2 as api
from postroom.api.sqs.v1.queue_pb2 import (
    THROUGHPUT_LIMIT_PER_MESSAGE_GROUP,
    DeadLetterPolicy,
    DeadLetterSourcePolicy,
    QueueSettings,
)
from postroom.kit.errors import MissingField

_SOURCE_PERMISSIONS = {
    "none": DeadLetterSourcePolicy.PERMISSION_DENY_ALL,
    "listed": DeadLetterSourcePolicy.PERMISSION_BY_QUEUE,
}


async def show_new(visit: Visit) -> Response:
    return await _page(visit, visit.form, editing=None)


async def create(visit: Visit) -> Response:
    form, name = visit.form, visit.form.text("name").strip()
    settings = _settings_in(form, visit, name)
    request = api.CreateQueueRequest(name=name, settings=settings, tags=form.tags())
    await visit.call(visit.services.queues.CreateQueue, request)
    return visit.done("created", "queues", name)


async def show_existing(visit: Visit) -> Response:
    shown = await _as_it_stands(visit)
    return await _page(visit, visit.form if visit.form.action else shown, editing=visit.name)


async def save(visit: Visit) -> Response:
    queues, name = visit.services.queues, visit.name
    shown = await _as_it_stands(visit)
    changes = edits.changes(_settings_in(shown, visit, name), _settings_in(visit.form, visit, name))
    removed, written = edits.tag_changes(shown, visit.form)
    await visit.call(queues.UpdateQueue, api.UpdateQueueRequest(queue=name, **changes))
    if removed:
        await visit.call(queues.UntagQueue, api.UntagQueueRequest(queue=name, keys=removed))
    if written:
        await visit.call(queues.TagQueue, api.TagQueueRequest(queue=name, tags=written))
    return visit.done("saved", "queues", name)


async def _page(visit: Visit, form: Form, editing: str | None) -> Response:
    existing = await survey_queues(visit)
    return await visit.page(
        "queue_form.html", form=form, editing=editing, queue_arns=existing.by_arn
    )


async def _as_it_stands(visit: Visit) -> Form:
    queues, name = visit.services.queues, visit.name
    settings = (await visit.call(queues.GetQueue, api.GetQueueRequest(queue=name))).queue.settings
    tags = (await visit.call(queues.ListQueueTags, api.ListQueueTagsRequest(queue=name))).tags
    sources = settings.dead_letter_source_policy
    choices = {permission: choice for choice, permission in _SOURCE_PERMISSIONS.items()}
    unless_kms = "managed" if settings.managed_encryption else "off"
    return Form.filled(
        {
            **inputs_named_after(settings),
            **inputs_named_after(settings.dead_letter_policy, "dead_letter_policy."),
            **policy_inputs(settings.access_policy),
            **edits.tag_inputs(tags),
            "dead_letter_policy.queue_arn": short_name(settings.dead_letter_policy.queue_arn),
            "high_throughput": settings.throughput_limit == THROUGHPUT_LIMIT_PER_MESSAGE_GROUP,
            "encryption": "kms" if settings.kms_key_id else unless_kms,
            "sources": choices.get(sources.permission),
            "dead_letter_source_policy": ", ".join(sources.source_queue_arns),
        }
    )


def _settings_in(form: Form, visit: Visit, name: str) -> QueueSettings:
    settings = QueueSettings(
        visibility_timeout=form.duration("visibility_timeout"),
        delay=form.duration("delay"),
        retention=form.duration("retention"),
        receive_wait=form.duration("receive_wait"),
        max_message_bytes=form.number("max_message_bytes"),
        access_policy=policy_in(form, visit.arn("sqs", name)),
        dead_letter_policy=_dead_letter_policy(form, visit),
        dead_letter_source_policy=_source_policy(form, visit),
    )
    settings.MergeFrom(_encryption(form))
    if form.flag("fifo"):
        settings.fifo = True
        settings.content_based_deduplication = form.flag("content_based_deduplication")
        if form.flag("high_throughput"):
            settings.deduplication_scope = DEDUPLICATION_SCOPE_MESSAGE_GROUP
            settings.throughput_limit = THROUGHPUT_LIMIT_PER_MESSAGE_GROUP
    return settings


def _encryption(form: Form) -> QueueSettings:
    if form.text("encryption") != "kms":
        return QueueSettings(managed_encryption=form.text("encryption") != "off")
    if not (key := form.optional("kms_key_id")):
        raise MissingField("is required", "kms_key_id")
    return QueueSettings(
        kms_key_id=key, data_key_reuse_period=form.duration("data_key_reuse_period")
    )


def _dead_letter_policy(form: Form, visit: Visit) -> DeadLetterPolicy | None:
    queue = form.optional("dead_letter_policy.queue_arn")
    count = form.number("dead_letter_policy.max_receive_count")
    if queue is None:
        if count is not None:
            raise MissingField("is required with a number of receives", "dead_letter_policy")
        return None
    return DeadLetterPolicy(
        queue_arn=visit.queue_arn(queue), max_receive_count=10 if count is None else count
    )


def _source_policy(form: Form, visit: Visit) -> DeadLetterSourcePolicy | None:
    if (permission := _SOURCE_PERMISSIONS.get(form.text("sources"))) is None:
        return None
    is_listed = permission == DeadLetterSourcePolicy.PERMISSION_BY_QUEUE
    names = form.words("dead_letter_source_policy") if is_listed else []
    return DeadLetterSourcePolicy(
        permission=permission, source_queue_arns=map(visit.queue_arn, names)
    )
