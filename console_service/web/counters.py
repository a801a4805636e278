"""The services' counters. Their rises, and not spans, move the map and draw the charts, because
under load few messages are traced."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import commonprefix

from console_service.web.visit import Visit
from postroom.api.admin.v1.metrics_pb2 import QueueMetrics, SubscriptionMetrics, TopicMetrics
from postroom.api.admin.v1.service_pb2 import GetMetricsRequest, GetMetricsResponse
from postroom.kit.errors import Unavailable


@dataclass
class Counters:
    """By ARN. A resource that its service did not list counts as all zeros."""

    queues: dict[str, QueueMetrics] = field(default_factory=dict)
    topics: dict[str, TopicMetrics] = field(default_factory=dict)
    subscriptions: dict[str, SubscriptionMetrics] = field(default_factory=dict)

    def of_queue(self, arn: str) -> QueueMetrics:
        return self.queues.get(arn) or QueueMetrics()

    def of_topic(self, arn: str) -> TopicMetrics:
        return self.topics.get(arn) or TopicMetrics()

    def of_subscription(self, arn: str) -> SubscriptionMetrics:
        return self.subscriptions.get(arn) or SubscriptionMetrics()


async def of_queue(visit: Visit, arn: str) -> Counters:
    return _collect(await _read(visit, "sqs", arn, only_one=True))


async def of_topic(visit: Visit, arn: str) -> Counters:
    topic = await _read(visit, "sns", arn, only_one=True)
    return _collect(topic + await _read(visit, "delivery", f"{arn}:"))


async def of_many(visit: Visit, arns: Collection[str]) -> Counters:
    """Of these queues and topics, their subscriptions, and others whose names start alike."""
    pages = []
    for service, kind in (("sqs", "sqs"), ("sns", "sns"), ("delivery", "sns")):
        scope = str(visit.arn(kind, ""))
        if wanted := [arn for arn in arns if arn.startswith(scope)]:
            pages += await _read(visit, service, commonprefix(wanted))  # noqa: RUF071
    return _collect(pages)


async def _read(
    visit: Visit, service: str, prefix: str, only_one: bool = False
) -> list[GetMetricsResponse]:
    method = visit.services.admins[service].GetMetrics
    with suppress(Unavailable):
        if only_one:
            return [await visit.call(method, GetMetricsRequest(arn_prefix=prefix, page_size=1))]
        return await visit.pages(method, GetMetricsRequest(arn_prefix=prefix))
    return []


def _collect(pages: list[GetMetricsResponse]) -> Counters:
    return Counters(
        {each.arn: each for page in pages for each in page.queues},
        {each.arn: each for page in pages for each in page.topics},
        {each.arn: each for page in pages for each in page.subscriptions},
    )
