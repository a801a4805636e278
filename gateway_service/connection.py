"""One client's connection: httptools parses what comes in, and replies go out in order.

An ASGI server would do this too, at a seventh of the whole cost of sending a message. It must
provide for streaming, where every request and reply here is whole.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import httptools

from gateway_service.http import MAX_BODY_BYTES, Request, Response, text_response
from postroom.kit.messages import new_message_id

Application = Callable[[Request], Awaitable[Response]]

# The request line and headers. A Query request may put a small message in its URL.
MAX_HEAD_BYTES = 256 * 1024

_HEAD = b"HTTP/1.1 %d %b\r\nContent-Type: %b\r\nContent-Length: %d\r\nDate: %b\r\n"
_PHRASES = {status.value: status.phrase.encode() for status in HTTPStatus}


class Connection(asyncio.Protocol):
    def __init__(self, application: Application, registry: set["Connection"]) -> None:
        self._application = application
        self._registry = registry
        self._parser = httptools.HttpRequestParser(self)
        self._loop = asyncio.get_running_loop()
        self._disconnected: asyncio.Future[None] = self._loop.create_future()
        self._can_write = asyncio.Event()
        self._can_write.set()
        self._unanswered: deque[Request | Response] = deque()
        # Once set, nothing more is read, and the connection ends after the replies that are owed.
        self._is_ending = False
        self._head_bytes: int | None = 0
        self.answering: asyncio.Task[None] | None = None
        self.quiet_since = time.monotonic()

    def end(self) -> None:
        """Close now if no reply is owed, and otherwise after the last of them."""
        self._is_ending = True
        if not self.answering:
            self._transport.close()

    # What the event loop calls.

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        self._client_ip = str((transport.get_extra_info("peername") or [""])[0])
        self._registry.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._registry.discard(self)
        self._disconnected.set_result(None)
        self._can_write.set()

    def pause_writing(self) -> None:
        self._can_write.clear()

    def resume_writing(self) -> None:
        self._can_write.set()

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            return
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._is_ending = True
        except httptools.HttpParserError as error:
            self._enqueue(
                text_response(400, f"This is not an HTTP/1.1 request: {error}\n"), last=True
            )
        if (self._head_bytes or 0) > MAX_HEAD_BYTES:
            self._enqueue(
                text_response(431, f"Headers may be {MAX_HEAD_BYTES} bytes.\n"), last=True
            )

    # What the parser calls.

    def on_message_begin(self) -> None:
        self._url = b""
        self._headers: dict[bytes, bytes] = {}
        self._body = bytearray()
        self.quiet_since = time.monotonic()

    def on_url(self, piece: bytes) -> None:
        self._url += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if int(self._headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            self._enqueue(self._request(None), last=True)
        elif b"expect" in self._headers and not self.answering:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, piece: bytes) -> None:
        self._body += piece
        if len(self._body) > MAX_BODY_BYTES:
            self._enqueue(self._request(None), last=True)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        keep_alive = self._parser.should_keep_alive() and self._parser.get_http_version() == "1.1"
        self._enqueue(self._request(bytes(self._body)), last=not keep_alive)
        self._body.clear()

    # Replying.

    def _request(self, content: bytes | None) -> Request:
        path, _, query = self._url.partition(b"?")
        method, decoded = self._parser.get_method(), unquote(path.decode("latin-1"))
        return Request(
            new_message_id(),
            method,
            decoded,
            query,
            self._headers,
            content,
            self._client_ip,
            self._disconnected,
        )

    def _enqueue(self, item: Request | Response, last: bool) -> None:
        if self._is_ending:
            return
        self._is_ending = last
        self._unanswered.append(item)
        if self.answering:
            # The client sends ahead of its replies, so hold it back until they have caught up.
            self._transport.pause_reading()
        else:
            self.answering = self._loop.create_task(self._answer_all())

    async def _answer_all(self) -> None:
        while self._unanswered:
            item = self._unanswered.popleft()
            response = item if isinstance(item, Response) else await self._application(item)
            if self._transport.is_closing():
                break
            self._write(response, item if isinstance(item, Request) else None)
            if not self._can_write.is_set():
                await self._can_write.wait()
        self.answering, self.quiet_since = None, time.monotonic()
        if not self._transport.is_closing():
            self._transport.resume_reading()
            if self._is_ending and self._transport.can_write_eof():
                # Closing outright while the client is still sending could destroy the reply.
                self._transport.write_eof()
            elif self._is_ending:
                self._transport.close()

    def _write(self, response: Response, request: Request | None) -> None:
        status, content_type, body, headers = response
        head = _HEAD % (status, _PHRASES[status], content_type, len(body), _date(int(time.time())))
        if request:
            head += b"x-amzn-RequestId: %b\r\n" % request.id.encode()
        for header in headers:
            head += b"%b: %b\r\n" % header
        if self._is_ending and not self._unanswered:
            head += b"Connection: close\r\n"
        # In one piece, because each packet wakes the client.
        self._transport.write(
            head + b"\r\n" + (b"" if request and request.method == b"HEAD" else body)
        )


@lru_cache(maxsize=1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()
