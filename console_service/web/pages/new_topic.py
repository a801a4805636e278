"""The form that creates a topic."""

from starlette.responses import Response

from console_service.web.access_policies import policy_in
from console_service.web.forms import Form
from console_service.web.visit import Visit
from postroom.api.common.v1.fifo_pb2 import DEDUPLICATION_SCOPE_MESSAGE_GROUP
from postroom.api.delivery.v1.policy_pb2 import DeliveryPolicy, RetryPolicy, StatusLogging
from postroom.api.sns.v1.service_pb2 import CreateTopicRequest
from postroom.api.sns.v1.topic_pb2 import TopicSettings
from postroom.kit.errors import MissingField


async def show(visit: Visit) -> Response:
    return await visit.page("new_topic.html")


async def create(visit: Visit) -> Response:
    form, name = visit.form, visit.form.text("name").strip()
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
    request = CreateTopicRequest(name=name, settings=settings, tags=form.tags())
    await visit.call(visit.services.topics.CreateTopic, request)
    return visit.done("created", "topics", name)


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
