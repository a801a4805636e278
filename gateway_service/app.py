"""The path of one request through the gateway."""

import logging

from opentelemetry.trace import SpanKind

from gateway_service import callers
from gateway_service.context import Backends, Context
from gateway_service.errors import AwsError
from gateway_service.http import Receive, Request, Response, Scope, Send
from gateway_service.pages import Pages
from gateway_service.wire.json_protocol import JsonProtocol
from gateway_service.wire.protocol import Protocol
from gateway_service.wire.query_protocol import QueryProtocol
from postroom.kit.errors import Internal, PostroomError
from postroom.kit.messages import new_message_id
from postroom.kit.process import Process
from postroom.kit.telemetry import xray
from postroom.kit.telemetry.tracing import Span

logger = logging.getLogger(__name__)

# A trace begins where a message does. Other actions are traced only when their caller is.
_BEGINS_A_TRACE = frozenset(("SendMessage", "SendMessageBatch", "Publish", "PublishBatch"))


class Gateway:
    """An ASGI application."""

    def __init__(self, process: Process) -> None:
        self.backends = Backends(process)
        self._pages = Pages(process, self.backends)
        self._tracer = process.tracer("gateway")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, request_id = Request(scope, receive), new_message_id()
        page = await self._pages.find(request.path) if request.method in ("GET", "HEAD") else None
        try:
            response = page or await self._answer(request, request_id)
        except ConnectionAbortedError:
            return
        await response.send(send, request_id)

    async def _answer(self, request: Request, request_id: str) -> Response:
        target = request.header(b"x-amz-target")
        protocol = JsonProtocol(request, target) if target else QueryProtocol(request)
        try:
            return await self._act(request, protocol, request_id)
        except AwsError as error:
            return protocol.refuse(error, request_id)
        except PostroomError as error:
            return protocol.refuse(protocol.api.translate(error), request_id)
        except ConnectionAbortedError:
            raise
        except Exception:
            logger.exception("Request %s failed", request_id)
            failure = Internal("the gateway failed unexpectedly; its log has the details")
            return protocol.refuse(protocol.api.translate(failure), request_id)

    async def _act(self, request: Request, protocol: Protocol, request_id: str) -> Response:
        action, action_input = protocol.read(await request.body())
        caller = callers.caller_of(protocol.credential_scope)
        parent, aws_trace_header = _trace_of(request)
        name = f"{protocol.api.name.upper()}.{action.name}"
        with self._tracer.start(
            name, parent, SpanKind.SERVER, may_be_root=action.name in _BEGINS_A_TRACE
        ) as span:
            if span.sampled:
                span.set(
                    {"rpc.system.name": "aws-api", "rpc.method": name, "aws.request_id": request_id}
                )
            context = Context(
                self.backends,
                request,
                caller,
                bool(protocol.credential_scope),
                span,
                aws_trace_header,
            )
            output = await action.handler(action_input, context)
        return protocol.reply(action, output, request_id)


def _trace_of(request: Request) -> tuple[Span, str]:
    """The caller's span, from W3C's header or else AWS's, and AWS's header if it is well formed."""
    parent = Span.parse(request.header(b"traceparent"), request.header(b"tracestate"))
    aws_header = request.header(b"x-amzn-trace-id")
    if not (aws_header and xray.is_well_formed(aws_header)):
        return parent, ""
    return parent if parent.traceparent else xray.span_of(aws_header), aws_header
