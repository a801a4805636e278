"""What tests and labs can do to a whole server: move its clock, wait for it, and empty it."""

from typing import Self

from opentelemetry.trace import NoOpTracer

from postroom.api.admin.v1 import service_pb2 as admin
from postroom.api.admin.v1.service_pb2_grpc import AdminServiceStub
from postroom.api.delivery.v1 import service_pb2 as delivery
from postroom.api.delivery.v1.service_pb2_grpc import DeliveryServiceStub
from postroom.client.connection import Connection
from postroom.kit.addresses import Addresses
from postroom.kit.clock import to_duration, to_seconds
from postroom.kit.errors import InvalidField
from postroom.kit.identity import Caller


class Controls:
    def __init__(self, endpoint: str | Addresses | None = None) -> None:
        addresses = Addresses.find(endpoint)
        # In the order that messages flow.
        connections = [
            Connection(addresses, service, Caller(), NoOpTracer())
            for service in ("sns", "delivery", "sqs")
        ]
        self._services = [(each, AdminServiceStub(each.channel)) for each in connections]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for connection, _ in self._services:
            connection.channel.close()

    def clock_offset(self) -> float:
        """How many seconds the server's clock is ahead of real time."""
        return max(
            to_seconds(connection.call(stub.GetClock, admin.GetClockRequest()).offset)
            for connection, stub in self._services
        )

    def advance(self, seconds: float) -> None:
        """Move every service's clock forward. Delays, timeouts and retries come due at once."""
        if seconds < 0:
            raise InvalidField("must not be negative, as the clock only moves forward", "seconds")
        request = admin.SetClockRequest(offset=to_duration(self.clock_offset() + seconds))
        # Receivers first, so that no message arrives from their future.
        for connection, stub in reversed(self._services):
            connection.call(stub.SetClock, request)

    def settle(self) -> None:
        """Return once every delivery that is due has been attempted."""
        for connection, stub in self._services:
            connection.call(stub.Settle, admin.SettleRequest())

    def history(self, message_id: str) -> list[admin.HistoryEvent]:
        """How a message's journey ended badly, if it did."""
        request = admin.GetHistoryRequest(message_id=message_id)
        return [
            event
            for connection, stub in self._services
            for event in connection.call(stub.GetHistory, request).events
        ]

    def delivery_status(self, message_id: str) -> delivery.GetDeliveryStatusResponse:
        """The `attempts` to deliver a published message, and the deliveries still `pending`."""
        connection, _ = self._services[1]
        request = delivery.GetDeliveryStatusRequest(message_id=message_id)
        return connection.call(DeliveryServiceStub(connection.channel).GetDeliveryStatus, request)

    def reset(self) -> None:
        """Erase everything. The server must have been started with --allow-reset."""
        for connection, stub in self._services:
            connection.call(stub.Reset, admin.ResetRequest())
            # Work that was under way must end before the next service is emptied of its results.
            connection.call(stub.Settle, admin.SettleRequest())
