"""The form that creates a topic, or edits one."""

from starlette.responses import Response

from console_service.web import edits
from console_service.web.access_policies import policy_in, policy_inputs
from console_service.web.delivery_policies import delivery_policy_in, delivery_policy_inputs
from console_service.web.forms import Form, inputs_named_after
from console_service.web.visit import Visit
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.delivery.v1.policy_pb2 import StatusLogging
from postroom.api.sns.v1 import service_pb2 as api
from postroom.api.sns.v1.topic_pb2 import TopicSettings
from postroom.kit.errors import MissingField
from postroom.kit.policy import default_topic_policy


async def show_new(visit: Visit) -> Response:
    return await visit.page("topic_form.html", form=visit.form, editing=None)


async def create(visit: Visit) -> Response:
    form, name = visit.form, visit.form.text("name").strip()
    settings = _settings_in(form, visit, name)
    request = api.CreateTopicRequest(name=name, settings=settings, tags=form.tags())
    await visit.call(visit.services.topics.CreateTopic, request)
    return visit.done("created", "topics", name)


async def show_existing(visit: Visit) -> Response:
    shown = await _as_it_stands(visit)
    form = visit.form if visit.form.action else shown
    return await visit.page("topic_form.html", form=form, editing=visit.name)


async def save(visit: Visit) -> Response:
    topics, name = visit.services.topics, visit.name
    shown = await _as_it_stands(visit)
    changes = edits.changes(_settings_in(shown, visit, name), _settings_in(visit.form, visit, name))
    removed, written = edits.tag_changes(shown, visit.form)
    await visit.call(topics.UpdateTopic, api.UpdateTopicRequest(topic=name, **changes))
    if removed:
        await visit.call(topics.UntagTopic, api.UntagTopicRequest(topic=name, keys=removed))
    if written:
        await visit.call(topics.TagTopic, api.TagTopicRequest(topic=name, tags=written))
    return visit.done("saved", "topics", name)


async def _as_it_stands(visit: Visit) -> Form:
    topics, name = visit.services.topics, visit.name
    settings = (await visit.call(topics.GetTopic, api.GetTopicRequest(topic=name))).topic.settings
    tags = (await visit.call(topics.ListTopicTags, api.ListTopicTagsRequest(topic=name))).tags
    logged = sorted(settings.status_logging)
    # The form has one set of inputs for every kind of subscriber.
    logging = settings.status_logging[logged[0]] if logged else StatusLogging()
    return Form.filled(
        {
            **inputs_named_after(settings),
            **inputs_named_after(settings.delivery_policy),
            **delivery_policy_inputs(settings.delivery_policy.defaults),
            **inputs_named_after(logging, "status_logging."),
            **policy_inputs(settings.access_policy, default_topic_policy(visit.arn("sns", name))),
            **edits.tag_inputs(tags),
            "high_throughput": settings.deduplication_scope == DEDUPLICATION_SCOPE_MESSAGE_GROUP,
            "logged": logged,
        }
    )


def _settings_in(form: Form, visit: Visit, name: str) -> TopicSettings:
    settings = TopicSettings(
        display_name=form.optional("display_name"),
        max_message_bytes=form.number("max_message_bytes"),
        kms_key_id=form.optional("kms_key_id"),
        access_policy=policy_in(form, visit.arn("sns", name)),
        status_logging=_status_logging(form),
    )
    if defaults := delivery_policy_in(form):
        settings.delivery_policy.defaults.CopyFrom(defaults)
    if form.flag("disable_overrides"):
        settings.delivery_policy.disable_overrides = True
    if form.flag("fifo"):
        settings.MergeFrom(
            TopicSettings(
                fifo=True,
                content_based_deduplication=form.flag("content_based_deduplication"),
                archive_retention=form.duration("archive_retention"),
            )
        )
        if form.flag("high_throughput"):
            settings.deduplication_scope = DEDUPLICATION_SCOPE_MESSAGE_GROUP
    return settings


def _status_logging(form: Form) -> dict[str, StatusLogging]:
    logging = StatusLogging(
        success_role_arn=form.optional("status_logging.success_role_arn"),
        failure_role_arn=form.optional("status_logging.failure_role_arn"),
        success_sample_rate=form.number("status_logging.success_sample_rate"),
    )
    protocols = form.values.getlist("logged")
    if protocols and not logging.ListFields():
        raise MissingField("or a sample rate is required", "status_logging")
    if logging.ListFields() and not protocols:
        filled_in = f"status_logging.{logging.ListFields()[0][0].name}"
        raise MissingField("needs at least one kind of subscriber ticked above", filled_in)
    return dict.fromkeys(protocols, logging)
