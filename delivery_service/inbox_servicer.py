"""InboxService."""

from collections.abc import AsyncGenerator

from delivery_service.inbox import Inbox
from postroom.api.delivery.v1 import inbox_pb2 as api
from postroom.kit.rpc import Call


class InboxServicer:
    contract = api.DESCRIPTOR.services_by_name["InboxService"]

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    async def list_inbox(self, request: api.ListInboxRequest, call: Call) -> api.ListInboxResponse:
        return await self._inbox.page(call.caller, request)

    def follow_inbox(
        self, request: api.FollowInboxRequest, call: Call
    ) -> AsyncGenerator[api.FollowInboxResponse, None]:
        return self._inbox.follow(call.caller, request)

    async def clear_inbox(
        self, request: api.ClearInboxRequest, call: Call
    ) -> api.ClearInboxResponse:
        return api.ClearInboxResponse(deleted=await self._inbox.clear(call.caller, request.filter))
