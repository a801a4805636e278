"""What happens around every RPC: decoding, identity, the span, and errors."""

import logging
import re
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from msgspec import Struct
from opentelemetry.trace import SpanKind

from postroom.kit.errors import Internal, InvalidField, PostroomError
from postroom.kit.identity import Caller
from postroom.kit.telemetry.logs import about
from postroom.kit.telemetry.metrics import Histogram
from postroom.kit.telemetry.tracing import Span, Tracer

if TYPE_CHECKING:
    # Clients import this module too, and have no use for keys or policies.
    from postroom.kit.security.authentication import Authenticator

logger = logging.getLogger(__name__)

# What a stock gRPC client will receive.
MAX_RPC_BYTES = 4 * 1024 * 1024
WATCHING = "postroom-watching"

Request = TypeVar("Request", bound=Message)


class Call(Struct, frozen=True):
    """All that a servicer learns about a call, apart from its request."""

    caller: Caller
    span: Span
    # Set by the console as it keeps a page current, which the request meter leaves out.
    is_only_watching: bool = False


class Servicer(Protocol):
    """Has a method for each RPC of its contract: `send_message(request, call)` for SendMessage."""

    @property
    def contract(self) -> ServiceDescriptor: ...


class Method:
    """One RPC of a servicer. Whatever goes wrong in it comes out as a PostroomError."""

    def __init__(
        self,
        servicer: Servicer,
        rpc: MethodDescriptor,
        tracer: Tracer,
        authenticator: "Authenticator",
    ) -> None:
        self.service: str = rpc.containing_service.full_name
        self.name: str = rpc.name
        self.path = f"/{self.service}/{self.name}"
        self.takes_stream: bool = rpc.client_streaming
        self.gives_stream: bool = rpc.server_streaming
        self._span_name = f"{self.service}/{self.name}"
        self.durations = Histogram()
        self._request_type = GetMessageClass(rpc.input_type)
        self._handler = getattr(servicer, re.sub(r"(?<=.)([A-Z])", r"_\1", self.name).lower())
        self._tracer = tracer
        self._admit = partial(authenticator.admit, f"{rpc.containing_service.name}/{self.name}")

    async def unary(self, request: bytes, metadata: Iterable[Any]) -> bytes:
        started, call = perf_counter(), self._begin(metadata)
        with call.span:
            try:
                response: Message = await self._handler(decode(self._request_type, request), call)
            except Exception as error:
                raise self._refusal(error, call) from None
            finally:
                self.durations.record(perf_counter() - started)
        return response.SerializeToString()

    async def stream(
        self, requests: bytes | AsyncIterable[bytes], metadata: Iterable[Any]
    ) -> AsyncGenerator[bytes, None]:
        call = self._begin(metadata)
        with call.span:
            try:
                if isinstance(requests, bytes):
                    responses = self._handler(decode(self._request_type, requests), call)
                else:
                    decoded = (decode(self._request_type, each) async for each in requests)
                    responses = self._handler(decoded, call)
                async with aclosing(responses):
                    async for response in responses:
                        yield response.SerializeToString()
            except Exception as error:
                raise self._refusal(error, call) from None

    def _begin(self, metadata: Iterable[Any]) -> Call:
        values = dict(metadata)
        caller = self._admit(values)
        span = Span.parse(values.get("traceparent"), values.get("tracestate"))
        if span.sampled:
            span = self._tracer.start(self._span_name, span, SpanKind.SERVER)
            span.set({"rpc.system.name": "grpc", "rpc.method": self._span_name})
        return Call(caller, span, WATCHING in values)

    def _refusal(self, error: Exception, call: Call) -> PostroomError:
        if isinstance(error, PostroomError):
            return error
        logger.exception("%s failed", self.path, extra=about(call.span))
        return Internal("the service failed unexpectedly; its log has the details")


def decode(request_type: type[Request], request: bytes) -> Request:
    try:
        return request_type.FromString(request)
    except DecodeError:
        raise InvalidField(f"the request is not a valid {request_type.__name__}") from None


def methods_of(
    servicers: Iterable[Servicer], tracer: Tracer, authenticator: "Authenticator"
) -> list[Method]:
    return [
        Method(each, rpc, tracer, authenticator)
        for each in servicers
        for rpc in each.contract.methods
    ]
