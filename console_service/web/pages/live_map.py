"""The map of topics, subscriptions and queues."""

from contextlib import suppress

from starlette.responses import Response

from console_service.web import counters, diagram, surveys
from console_service.web.paging import Page
from console_service.web.templating import short_name
from console_service.web.visit import Visit
from postroom.kit.errors import Unavailable

_STRANDS_PER_PAGE = 36


async def show(visit: Visit) -> Response:
    # With one service down, the other's half of the map is still worth seeing.
    queues, topics = surveys.Queues(), surveys.Topics()
    with suppress(Unavailable):
        queues = await surveys.survey_queues(visit)
    with suppress(Unavailable):
        topics = await surveys.survey_topics(visit)

    strands = diagram.strands_of(topics, queues)
    if focus := visit.query("focus"):
        strands = [strand for strand in strands if focus in strand.stops]
    if text := visit.query("q").lower():
        strands = [s for s in strands if any(text in short_name(stop).lower() for stop in s.stops)]
    if visit.query("busy"):
        busy = {arn for arn, queue in queues.by_arn.items() if queue.depth.ListFields()}
        strands = [strand for strand in strands if busy.intersection(strand.stops)]
    page = Page(strands, visit.query("page"), _STRANDS_PER_PAGE)
    shown = {stop for strand in page.items for stop in strand.stops}
    return await visit.page(
        "map.html",
        queues=queues,
        topics=topics,
        counters=await counters.of_many(visit, shown),
        page=page,
        sizes=diagram,
        diagram=diagram.Diagram(strand for strand in page.items if not strand.is_lone_queue),
        lone_queues=[strand.target for strand in page.items if strand.is_lone_queue],
    )
