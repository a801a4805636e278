"""One topic: its subscriptions, and publishing to them."""

from collections.abc import Mapping

from starlette.responses import Response

from console_service.web import counters
from console_service.web.forms import Form
from console_service.web.paging import Page
from console_service.web.surveys import survey_topics
from console_service.web.visit import Visit
from postroom.api.sns.v1 import service_pb2 as api
from postroom.api.sns.v1.message_pb2 import NewMessage
from postroom.api.sns.v1.subscription_pb2 import Subscription

_SUBSCRIPTIONS_PER_PAGE = 20


async def show(
    visit: Visit, verdicts: Mapping[str, api.TestFilterResponse] | None = None
) -> Response:
    topics = visit.services.topics
    found = await visit.call(topics.GetTopic, api.GetTopicRequest(topic=visit.name))
    tags = await visit.call(topics.ListTopicTags, api.ListTopicTagsRequest(topic=visit.name))
    return await visit.page(
        "topic.html",
        topic=found.topic,
        counts=found.subscriptions,
        retry=found.effective_delivery_policy.defaults.retry,
        tags=tags.tags,
        counters=await counters.of_topic(visit, found.topic.arn),
        page=await _subscriptions(visit),
        verdicts=verdicts,
    )


async def publish(visit: Visit) -> Response:
    request = api.PublishRequest(topic=visit.name, message=message_in(visit.form))
    published = await visit.call(visit.services.topics.Publish, request)
    return visit.done("published", sent=published.message_id)


async def try_filters(visit: Visit) -> Response:
    """Say which of the subscriptions on this page would get the message, and send nothing."""
    topics, verdicts, message = visit.services.topics, {}, message_in(visit.form)
    for each in (await _subscriptions(visit)).items:
        whole = await visit.call(
            topics.GetSubscription, api.GetSubscriptionRequest(subscription_arn=each.arn)
        )
        settings = whole.subscription.settings
        request = api.TestFilterRequest(
            filter_policy=settings.filter_policy,
            filter_scope=settings.filter_scope,
            message=message,
        )
        verdicts[each.arn] = await visit.call(topics.TestFilter, request)
    return await show(visit, verdicts)


async def unsubscribe(visit: Visit) -> Response:
    request = api.UnsubscribeRequest(subscription_arn=visit.form.text("subscription"))
    await visit.call(visit.services.topics.Unsubscribe, request)
    return visit.done("unsubscribed")


async def delete(visit: Visit) -> Response:
    topics = visit.services.topics
    if visit.form.flag("erase_archive"):
        erase = api.UpdateTopicRequest(topic=visit.name)
        erase.reset_mask.paths.append("archive_retention")
        await visit.call(topics.UpdateTopic, erase)
    await visit.call(topics.DeleteTopic, api.DeleteTopicRequest(topic=visit.name))
    return visit.done("deleted", "topics")


def message_in(form: Form) -> NewMessage:
    return NewMessage(
        body=form.text("body"),
        subject=form.optional("subject"),
        attributes=form.attributes(),
        per_protocol=form.flag("per_protocol"),
        group_id=form.optional("group_id"),
        deduplication_id=form.optional("deduplication_id"),
    )


async def _subscriptions(visit: Visit) -> Page[Subscription]:
    found = await survey_topics(visit, visit.name)
    subscriptions = next(iter(found.by_arn.values()), [])
    return Page(subscriptions, visit.query("page"), _SUBSCRIPTIONS_PER_PAGE)


ACTIONS = (publish, try_filters, unsubscribe, delete)
