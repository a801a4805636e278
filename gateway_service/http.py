"""An HTTP request and its response."""

import asyncio
import random

from msgspec import Struct

from gateway_service.errors import AwsError

Headers = tuple[tuple[bytes, bytes], ...]

# A batch of 1 MiB can take six times that once it is escaped.
MAX_BODY_BYTES = 8 * 1024 * 1024


def new_request_id() -> str:
    """A random UUID, made in a third of the time that the uuid module takes."""
    digits = random.randbytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-b{digits[17:20]}-{digits[20:]}"


class Request(Struct):
    id: str
    method: bytes
    path: str
    query: bytes
    # By lower-case name.
    headers: dict[bytes, bytes]
    # None if it was past the limit, and so was not kept.
    content: bytes | None
    client_ip: str
    # Done once the client has hung up, or the gateway is stopping.
    abandoned: asyncio.Future[None]

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    @property
    def body(self) -> bytes:
        if self.content is None:
            problem = f"a request may be {MAX_BODY_BYTES} bytes at most"
            raise AwsError("RequestEntityTooLarge", problem, 413)
        return self.content


class Response(Struct, frozen=True):
    status: int
    content_type: bytes
    body: bytes
    headers: Headers = ()


def text_response(status: int, text: str) -> Response:
    return Response(status, b"text/plain; charset=utf-8", text.encode())
