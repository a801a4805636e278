"""The form that creates a topic, or edits one."""

from starlette.responses import Response

from console_service.web import edits
from console_service.web.access_policies import policy_in
from console_service.web.forms import Form, inputs_named_after
from console_service.web.visit import Visit
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.delivery.v1.policy_pb2 import DeliveryPolicy, RetryPolicy, StatusLogging
from postroom.api.sns.v1 import service_pb2 as api
from postroom.api.sns.v1.topic_pb2 import TopicSettings
from postroom.kit.errors import MissingField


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
    shown, tags = await _as_it_stands(visit), visit.form.tags()
    changes = edits.changes(_settings_in(shown, visit, name), _settings_in(visit.form, visit, name))
    await visit.call(topics.UpdateTopic, api.UpdateTopicRequest(topic=name, **changes))
    if removed := shown.tags().keys() - tags.keys():
        await visit.call(topics.UntagTopic, api.UntagTopicRequest(topic=name, keys=removed))
    if tags.items() - shown.tags().items():
        await visit.call(topics.TagTopic, api.TagTopicRequest(topic=name, tags=tags))
    return visit.done("saved", "topics", name)


async def _as_it_stands(visit: Visit) -> Form:
    topics, name = visit.services.topics, visit.name
    settings = (await visit.call(topics.GetTopic, api.GetTopicRequest(topic=name))).topic.settings
    tags = (await visit.call(topics.ListTopicTags, api.ListTopicTagsRequest(topic=name))).tags
    defaults, logged = settings.delivery_policy.defaults, sorted(settings.status_logging)
    # The form has one set of inputs for every kind of subscriber.
    logging = settings.status_logging[logged[0]] if logged else StatusLogging()
    return Form.filled(
        {
            **inputs_named_after(settings),
            **inputs_named_after(settings.delivery_policy),
            **inputs_named_after(defaults, "delivery_policy."),
            **inputs_named_after(defaults.retry, "delivery_policy."),
            **inputs_named_after(logging, "status_logging."),
            **edits.tag_inputs(tags),
            "high_throughput": settings.deduplication_scope == DEDUPLICATION_SCOPE_MESSAGE_GROUP,
            "policy_method": "advanced",
            "backoff": RetryPolicy.Backoff.Name(kind) if (kind := defaults.retry.backoff) else None,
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


def delivery_policy_in(form: Form) -> DeliveryPolicy | None:
    retry = RetryPolicy(
        retries=form.number("delivery_policy.retries"),
        min_delay=form.duration("delivery_policy.min_delay"),
        max_delay=form.duration("delivery_policy.max_delay"),
        immediate_retries=form.number("delivery_policy.immediate_retries"),
        min_delay_retries=form.number("delivery_policy.min_delay_retries"),
        max_delay_retries=form.number("delivery_policy.max_delay_retries"),
        backoff=form.choice("backoff", RetryPolicy.Backoff.items()),
    )
    policy = DeliveryPolicy(
        retry=retry if retry.ListFields() else None,
        max_per_second=form.number("delivery_policy.max_per_second"),
        content_type=form.optional("delivery_policy.content_type"),
    )
    return policy if policy.ListFields() else None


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
        raise MissingField("needs at least one kind of subscriber ticked", "status_logging")
    return dict.fromkeys(protocols, logging)
