"""Reading the queues' metrics, and what a move of the clock would expire."""

from collections.abc import AsyncIterator

from postroom.api.admin.v1.metrics_pb2 import QueueMetrics
from postroom.api.admin.v1.service_pb2 import CountExpiringResponse, GetMetricsResponse
from postroom.kit.clock import to_duration
from postroom.kit.inspection import MOST_COUNTED, Page, loss
from postroom.kit.runtime import Runtime
from postroom.kit.telemetry.metrics import OTHERS, Tally
from sqs_service.queue import behaviour_of
from sqs_service.receiving import MAX_IN_FLIGHT
from sqs_service.store import readings
from sqs_service.store.readings import Depth

# A whole page is counted this far in one statement. A queue with more gets a turn to itself.
_QUICK_COUNT = 200
_QUEUES_PER_STEP = 500
_UNUSED = Tally()


class QueueInspector:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def metrics(self, page: Page) -> GetMetricsResponse:
        found = await self._depths(page.bounds, _QUICK_COUNT)
        found, token = page.pager.page(found, lambda each: each.arn)
        if page.has_others and self._is_overflowing():
            found.insert(0, Depth(OTHERS, 0, 0, 0, None))
        response = GetMetricsResponse(next_page_token=token)
        for depth in found:
            counted = [depth]
            if _QUICK_COUNT in (depth.in_flight, depth.delayed):
                counted = await self._depths((depth.arn, depth.arn + " ", "", 1), MAX_IN_FLIGHT)
            response.queues.extend(map(self._describe, counted))
        return response

    async def losses_by(self, then: float) -> AsyncIterator[CountExpiringResponse.Loss]:
        db, after = self._runtime.db, ""
        while True:
            async with db.transaction() as tx:
                queues = await readings.ageing(tx, after, then, _QUEUES_PER_STEP)
            if not queues:
                return
            for arn, backlog_id, settings, first_sent_at in queues:
                sent_by = then - behaviour_of(settings).retention
                if first_sent_at is not None and first_sent_at <= sent_by:
                    async with db.transaction() as tx:
                        old = await readings.count_sent_by(
                            tx, backlog_id, sent_by, MOST_COUNTED + 1
                        )
                    yield loss(arn, old)
            after = queues[-1].arn

    async def _depths(self, bounds: tuple[str, str, str, int], most: int) -> list[Depth]:
        async with self._runtime.db.transaction() as tx:
            return await readings.depths(tx, bounds, self._runtime.clock.now(), most)

    def _is_overflowing(self) -> bool:
        others = self._runtime.metrics.tallies.get(OTHERS, _UNUSED)
        return bool(others.sent or others.received or others.empty_receives)

    def _describe(self, depth: Depth) -> QueueMetrics:
        tally = self._runtime.metrics.tallies.get(depth.arn, _UNUSED)
        age = None
        if depth.first_sent_at is not None:
            age = to_duration(max(0, self._runtime.clock.now() - depth.first_sent_at))
        return QueueMetrics(
            arn=depth.arn,
            sent=tally.sent,
            received=tally.received,
            deleted=tally.deleted,
            dead_lettered=tally.dead_lettered,
            expired=tally.expired,
            empty_receives=tally.empty_receives,
            available=max(0, depth.size - depth.in_flight - depth.delayed),
            in_flight=depth.in_flight,
            delayed=depth.delayed,
            oldest_message_age=age,
        )
