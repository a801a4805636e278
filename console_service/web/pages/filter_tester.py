"""Trying a filter policy on a message, with the topic service's own matcher."""

from starlette.responses import Response

from console_service.web.forms import Form
from console_service.web.pages.topic import message_in
from console_service.web.visit import Visit
from postroom.api.sns.v1 import service_pb2 as api
from postroom.api.sns.v1.subscription_pb2 import SubscriptionSettings


async def show(visit: Visit, verdict: api.TestFilterResponse | None = None) -> Response:
    settings = None
    if arn := visit.query("subscription"):
        request = api.GetSubscriptionRequest(subscription_arn=arn)
        found = await visit.call(visit.services.topics.GetSubscription, request)
        settings = found.subscription.settings
    return await visit.page("filter_tester.html", settings=settings, verdict=verdict)


async def test(visit: Visit) -> Response:
    request = api.TestFilterRequest(
        filter_policy=visit.form.text("filter_policy"),
        filter_scope=scope_in(visit.form),
        message=message_in(visit.form),
    )
    return await show(visit, await visit.call(visit.services.topics.TestFilter, request))


def scope_in(form: Form) -> SubscriptionSettings.FilterScope.ValueType:
    scope = form.choice("filter_scope", SubscriptionSettings.FilterScope.items())
    return scope or SubscriptionSettings.FILTER_SCOPE_ATTRIBUTES
