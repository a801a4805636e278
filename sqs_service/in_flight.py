"""The limit on messages in flight.

Counting them takes time, so one count sets aside some places, which later receives use up.
"""

from dataclasses import dataclass
from functools import lru_cache

from postroom.kit.database import Transaction
from sqs_service.queue import Queue
from sqs_service.store import readings

MAX_IN_FLIGHT = 120_000
# Replicas each set places aside, and so can together pass the limit by this much for each.
_MOST_SET_ASIDE = 2000


@dataclass
class _Places:
    left: int = 0


@lru_cache(maxsize=1024)
def _places_of(queue_arn: str, created_at: float) -> _Places:
    return _Places()


async def take_places(tx: Transaction, queue: Queue, now: float, wanted: int) -> int:
    """How many of the wanted messages a receive may have."""
    places = _places_of(queue.arn, queue.created_at)
    if queue.size < MAX_IN_FLIGHT:
        places.left = 0
        return wanted
    if places.left < wanted:
        free = MAX_IN_FLIGHT - await readings.count_in_flight(tx, queue.backlog_id, now)
        places.left = max(0, min(free, _MOST_SET_ASIDE))
    granted = min(wanted, places.left)
    places.left -= granted
    return granted
