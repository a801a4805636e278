"""Email subscribers, who get the message's text, or with email-json its envelope."""

from delivery_service.delivery import Delivery
from delivery_service.destinations.people import PersonalDestination, Provider
from delivery_service.envelopes import Envelopes
from delivery_service.inbox import Inbox
from delivery_service.providers import Email
from postroom.api.delivery.v1.inbox_pb2 import InboxItem
from postroom.api.delivery.v1.notification_pb2 import PROTOCOL_EMAIL_JSON


class EmailDestination(PersonalDestination):
    def __init__(self, inbox: Inbox, envelopes: Envelopes, server: Email | None) -> None:
        super().__init__(inbox, envelopes)
        self._server: Provider | None = None
        if server:
            from delivery_service.smtp import SmtpServer  # Slow to import, and seldom wanted.

            self._server = SmtpServer(server)

    def provider(self, delivery: Delivery) -> Provider | None:
        return self._server

    async def fill_in(self, item: InboxItem, delivery: Delivery) -> None:
        item.kind = InboxItem.KIND_EMAIL
        item.subject = item.subject or f"Notification from {item.sender}"
        if delivery.target.protocol == PROTOCOL_EMAIL_JSON:
            (item.body,) = await self._envelopes.bodies([delivery])
