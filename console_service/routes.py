"""The console's HTTP interface: spans in over OTLP, and traces out as JSON."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import Executor

import msgspec
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from console_service import otlp
from console_service.store import TraceStore
from console_service.views import summarize_trace, view_trace

_DEFAULT_TRACES_LISTED = 50
_MAX_TRACES_LISTED = 1000


class Routes:
    def __init__(self, store: TraceStore, store_thread: Executor) -> None:
        self._store = store
        self._store_thread = store_thread
        self.app = Starlette(
            routes=[
                Route("/healthz", self._health),
                Route("/v1/traces", self._receive_spans, methods=["POST"]),
                Route("/api/traces", self._list_traces),
                Route("/api/traces/{trace_id}", self._get_trace),
            ]
        )

    async def _health(self, request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def _receive_spans(self, request: Request) -> Response:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        answer_type = otlp.PROTOBUF if content_type == otlp.PROTOBUF else otlp.JSON

        def store_spans() -> Response:
            spans = otlp.decode_request(body, content_type, encoding)
            answer = ExportTraceServiceResponse()
            if not self._store.add(spans):
                # OTLP's way to say "dropped, and do not retry".
                answer.partial_success.rejected_spans = len(spans)
                answer.partial_success.error_message = "the trace store cannot be written"
            return Response(otlp.encode_response(answer, answer_type), media_type=answer_type)

        try:
            body = await _read_body(request)
            return await self._off_the_loop(store_spans)
        except otlp.Refusal as refusal:
            status = otlp.encode_response(Status(message=str(refusal)), answer_type)
            return Response(status, refusal.status, media_type=answer_type)

    async def _list_traces(self, request: Request) -> Response:
        limit = request.query_params.get("limit", str(_DEFAULT_TRACES_LISTED))
        if not re.fullmatch(r"[0-9]{1,9}", limit) or not 1 <= int(limit) <= _MAX_TRACES_LISTED:
            return _json({"error": f"limit must be from 1 to {_MAX_TRACES_LISTED}"}, 400)
        id_prefix = request.query_params.get("id_prefix", "")
        if not re.fullmatch(r"[0-9a-fA-F]{0,32}", id_prefix):
            return _json({"error": "id_prefix is up to 32 hexadecimal digits"}, 400)

        def read() -> Response:
            message_id = request.query_params.get("message_id")
            ids = self._store.recent_trace_ids(int(limit), message_id, id_prefix=id_prefix)
            return _json({"traces": [summarize_trace(self._store.spans_of(each)) for each in ids]})

        return await self._off_the_loop(read)

    async def _get_trace(self, request: Request) -> Response:
        trace_id = request.path_params["trace_id"]
        if not re.fullmatch(r"[0-9a-fA-F]{32}", trace_id):
            return _json({"error": "a trace id is 32 hexadecimal digits"}, 400)

        def read() -> Response:
            if spans := self._store.spans_of(bytes.fromhex(trace_id)):
                return _json(view_trace(spans))
            return _json({"error": "the store has no span of that trace"}, 404)

        return await self._off_the_loop(read)

    async def _off_the_loop(self, work: Callable[[], Response]) -> Response:
        """The queue service may share this event loop, and must not wait behind a large trace."""
        return await asyncio.wrap_future(self._store_thread.submit(work))


async def _read_body(request: Request) -> bytes:
    otlp.check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            otlp.check_size(len(body))
    except ClientDisconnect:
        raise otlp.Refusal(400, "the body ended early") from None
    return bytes(body)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=otlp.JSON)
