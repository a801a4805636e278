"""An HTTP request and response, read from and written to ASGI.

The gateway has three routes and a busy one, so it uses no web framework.
"""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, NamedTuple

from gateway_service.errors import AwsError

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Headers = tuple[tuple[bytes, bytes], ...]

# A batch of 1 MiB can take six times that once it is escaped.
MAX_BODY_BYTES = 16 * 1024 * 1024


class Request:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        self.query: bytes = scope["query_string"]
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self._receive = receive

    def header(self, name: bytes) -> str:
        return self._headers.get(name, b"").decode("latin-1")

    async def body(self) -> bytes:
        chunks, size = [], int(self._headers.get(b"content-length", 0))
        received = 0
        while max(size, received) <= MAX_BODY_BYTES:
            event = await self._receive()
            if event["type"] == "http.disconnect":
                raise ConnectionAbortedError
            chunks.append(event["body"])
            received += len(event["body"])
            if not event["more_body"]:
                return b"".join(chunks)
        raise AwsError(
            "RequestEntityTooLarge", f"a request may be {MAX_BODY_BYTES} bytes at most", 413
        )

    async def disconnected(self) -> None:
        """Once the body has been read, the only event left is the client going away."""
        await self._receive()


class Response(NamedTuple):
    status: int
    content_type: bytes
    body: bytes
    headers: Headers = ()

    async def send(self, send: Send, request_id: str) -> None:
        headers = [
            (b"content-type", self.content_type),
            (b"content-length", b"%d" % len(self.body)),
            (b"x-amzn-requestid", request_id.encode()),
            *self.headers,
        ]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


def text_response(status: int, text: str) -> Response:
    return Response(status, b"text/plain; charset=utf-8", text.encode())
