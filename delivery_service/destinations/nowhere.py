"""The destination of a target that no other serves.

Refusing such a target at intake would hold up the outbox, and with it the topic's other
subscribers. So it is accepted, and ends as any refused delivery does.
"""

from collections.abc import Sequence

from delivery_service.delivery import Delivery
from delivery_service.destinations.interface import Destination, GiveUp, Outcome
from postroom.kit import backoff


class Nowhere(Destination):
    batch_size = 500

    def schedule(self, delivery: Delivery) -> backoff.Schedule:
        return backoff.CUSTOMER_ENDPOINTS

    def label(self, delivery: Delivery) -> str:
        return "nowhere"

    async def deliver(self, batch: Sequence[Delivery]) -> Sequence[Outcome]:
        return [GiveUp("this server cannot deliver by that protocol")] * len(batch)
