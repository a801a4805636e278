"""Which destination serves each protocol."""

from delivery_service.destinations.interface import Destination
from delivery_service.destinations.queue import QueueDestination
from delivery_service.envelopes import Envelopes
from postroom.api.delivery.v1 import notification_pb2 as protocols
from postroom.kit.errors import InvalidField
from postroom.kit.process import Process


class Destinations:
    def __init__(self, process: Process, envelopes: Envelopes) -> None:
        self.queue = QueueDestination(process.channel("sqs"), envelopes)
        self._by_protocol: dict[int, Destination] = {protocols.PROTOCOL_SQS: self.queue}

    def of(self, protocol: protocols.Protocol.ValueType) -> Destination:
        if protocol not in self._by_protocol:
            raise InvalidField("is not one that can be delivered to", "protocol")
        return self._by_protocol[protocol]
