"""Sending through Apprise, which reaches many SMS, push and chat providers, each by a URL.

A URL holds the provider's secrets, so no outcome or error here repeats any part of one.
"""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Self
from urllib.parse import quote

from delivery_service.delivery import Delivery
from delivery_service.destinations.interface import Delivered, GiveUp, Outcome, Retry
from postroom.api.delivery.v1.inbox_pb2 import InboxItem
from postroom.kit import config
from postroom.kit.errors import StartupError

if TYPE_CHECKING:
    from apprise import NotifyBase

_TIMEOUT = 30
_THREADS = 16
_RECIPIENT = "{to}"
_RECIPIENT_AFTER_THE_HOST = re.compile(r"[^:{]+://[^/?{]*[/?].*\{to\}.*")
# Escaping is not enough. Apprise unescapes a recipient and then splits it at commas and spaces,
# and a leading "#" or "@" makes it a whole audience.
_ONE_RECIPIENT = re.compile(r"\+?[A-Za-z0-9][A-Za-z0-9_.:=-]*")
_SAMPLE_RECIPIENT = "+12065550100"
# Apprise says only whether it succeeded. Most of its plugins log the HTTP status in this form.
_LOGGED_STATUS = re.compile(r"error=([1-5][0-9]{2})\b")


class AppriseUrl:
    def __init__(self, url: str, table: config.Key) -> None:
        self._url = url
        self._name = config.dotted((*table, "url"))
        # Apprise blocks. With threads of its own, a provider that hangs delays no other.
        self._threads = ThreadPoolExecutor(_THREADS, "apprise")
        try:
            is_usable = self._service(_SAMPLE_RECIPIENT) is not None
        except ModuleNotFoundError:
            raise StartupError(
                f"{self._name} needs the apprise extra: postroom[apprise]."
            ) from None
        if not is_usable:
            raise StartupError(f"{self._name} is not a URL that Apprise can use.")

    @classmethod
    def for_recipients(cls, url: str, table: config.Key) -> Self:
        if not _RECIPIENT_AFTER_THE_HOST.fullmatch(url):
            name = config.dotted((*table, "url"))
            raise StartupError(
                f"{name} must have {_RECIPIENT} in its path or query, for the recipient."
            )
        return cls(url, table)

    async def send(self, delivery: Delivery, item: InboxItem) -> Outcome:
        try:
            async with asyncio.timeout(_TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads, self._send, item
                )
        except TimeoutError:
            return Retry(f"the provider did not finish in {_TIMEOUT} seconds")

    def _send(self, item: InboxItem) -> Outcome:
        from apprise import Apprise, NotifyFormat, OverflowMode

        recipient = item.push.token or item.recipient
        is_safe = _RECIPIENT not in self._url or _ONE_RECIPIENT.fullmatch(recipient)
        service = self._service(recipient) if is_safe else None
        if service is None:
            return GiveUp(f"the recipient cannot be put in {self._name}")

        title, body, detail = item.subject, item.body, f"{service.service_name} took it"
        if item.kind in (InboxItem.KIND_CHAT, InboxItem.KIND_PAGE):
            # Apprise escapes a body for the provider's markup, but not always a title.
            title, body = "", "\n".join(filter(None, (title, body)))
            # By default it sends a long body whole, and the provider refuses it.
            if service.overflow_mode == OverflowMode.UPSTREAM:
                service.overflow_mode = OverflowMode.TRUNCATE
            if service.overflow_mode == OverflowMode.TRUNCATE and len(body) > service.body_maxlen:
                detail += f", cut to {service.body_maxlen} characters"
        body = body or item.push.payload
        if not body.strip():
            return GiveUp("Apprise does not send a blank message")

        result = Apprise([service], asset=service.asset).notify(
            body, title, body_format=NotifyFormat.TEXT
        )
        if result:
            return Delivered(detail)
        # Providers use each status in their own way, so none is taken to be final.
        for entry in result.logs():
            if status := _LOGGED_STATUS.search(entry.message):
                return Retry(f"{service.service_name} answered {status[1]}", int(status[1]))
        return Retry(f"{service.service_name} could not be reached, or did not take it")

    def _service(self, recipient: str) -> "NotifyBase | None":
        import apprise  # An extra, and slow to import.

        # These logs quote URLs, recipients and replies.
        for name in (apprise.LOGGER_NAME, "urllib3"):
            logging.getLogger(name).propagate = False
        # With a timeout of its own, Apprise would move the work to a pool that all providers share.
        asset = apprise.AppriseAsset(http_redirects=False, async_mode=False, service_timeout=0)
        url = self._url.replace(_RECIPIENT, quote(recipient, safe=""))
        return apprise.Apprise.instantiate(url, asset)
