"""The requests that AWS would have billed."""

from starlette.responses import Response

from console_service.web.paging import Page
from console_service.web.visit import Visit
from postroom.api.admin.v1.metrics_pb2 import MeterReading
from postroom.api.admin.v1.service_pb2 import GetMeterRequest

_ROWS_PER_PAGE = 50


async def show(visit: Visit) -> Response:
    readings: list[MeterReading] = []
    for service in ("sns", "sqs"):
        pages = await visit.pages(visit.services.admins[service].GetMeter, GetMeterRequest())
        readings += [reading for page in pages for reading in page.readings]
    readings.sort(key=lambda reading: -reading.requests)
    page = Page(readings, visit.query("page"), _ROWS_PER_PAGE)
    return await visit.page("meter.html", readings=readings, page=page)
