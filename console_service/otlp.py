"""OTLP over HTTP: the bytes of an export request, and of the answers to it."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
# Both as sent and once decompressed. An SDK's batch of 512 spans is about a twentieth of this.
MAX_REQUEST_BYTES = 4 * 1024 * 1024


class Refusal(Exception):
    def __init__(self, status: int, problem: str) -> None:
        super().__init__(problem)
        self.status = status


class ReceivedSpan(NamedTuple):
    service: str
    span: Span


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise Refusal(413, f"a request may hold at most {MAX_REQUEST_BYTES} bytes, uncompressed")


def decode_request(body: bytes, content_type: str, encoding: str) -> list[ReceivedSpan]:
    if content_type not in (PROTOBUF, JSON):
        raise Refusal(415, f"Content-Type must be {PROTOBUF} or {JSON}")
    if encoding == "gzip":
        body = _decompress(body)
    elif encoding != "identity":
        raise Refusal(415, "Content-Encoding must be gzip, or absent")
    request = _from_json(body) if content_type == JSON else _from_protobuf(body)
    return list(_spans_of(request))


def encode_response(message: Message, content_type: str) -> bytes:
    if content_type == JSON:
        return json_format.MessageToJson(message, indent=None).encode()
    return message.SerializeToString()


def _decompress(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, "the body is not valid gzip") from None
    check_size(len(inflated))
    return inflated


def _from_protobuf(body: bytes) -> ExportTraceServiceRequest:
    try:
        return ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Refusal(400, "the body is not an ExportTraceServiceRequest in protobuf") from None


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    try:
        document = msgspec.json.decode(body, type=dict)
        _ids_to_base64(document)
        parsed = json_format.ParseDict(
            document, ExportTraceServiceRequest(), ignore_unknown_fields=True
        )
        # The two parsers allow different depths, and what is stored must be readable as protobuf.
        return _from_protobuf(parsed.SerializeToString())
    except (ValueError, TypeError, RecursionError, json_format.ParseError):
        raise Refusal(
            400, "the body is not an ExportTraceServiceRequest in JSON, with ids in hex"
        ) from None


def _ids_to_base64(value: Any) -> None:
    """OTLP's JSON writes ids in hex, where protobuf's own JSON has base64."""
    if isinstance(value, list):
        for item in value:
            _ids_to_base64(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("traceId", "spanId", "parentSpanId") and item:
                value[key] = base64.b64encode(bytes.fromhex(item)).decode()
            else:
                _ids_to_base64(item)


def _spans_of(request: ExportTraceServiceRequest) -> Iterator[ReceivedSpan]:
    for group in request.resource_spans:
        resource = {each.key: each.value.string_value for each in group.resource.attributes}
        # The name is stored with each span, so a huge one would be multiplied.
        service = resource.get("service.name", "")[:255] or "unknown_service"
        for scope in group.scope_spans:
            for span in scope.spans:
                if len(span.trace_id) != 16 or len(span.span_id) != 8:
                    raise Refusal(400, "a span needs a trace id of 16 bytes and a span id of 8")
                yield ReceivedSpan(service, span)
