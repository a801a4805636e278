"""Sending spans to the console, and to any collector that the OTEL_* variables name.

Each destination has a bounded queue and a thread of its own, so one that is slow or absent costs
the spans it misses and nothing else.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

logger = logging.getLogger(__name__)

_EXPORT_INTERVAL_MS = 200
_QUEUED_SPANS = 16_384
_CONSOLE_TIMEOUT = 5
_PATIENCE_AT_EXIT = 2


class Telemetry:
    """One process's way out for spans. Each service in it gets a provider under its own name."""

    def __init__(self, console_url: str) -> None:
        # The exporters log every retry. `_Destination` says once what they would keep saying.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
        destinations = [_Destination(console_url, lambda: _console_exporter(console_url))]
        if collector := _otlp_setting("ENDPOINT"):
            destinations.append(_Destination(collector.rpartition("@")[2], _collector_exporter))
        if os.environ.get("OTEL_TRACES_EXPORTER") == "none":
            destinations = []
        self._processors = [
            BatchSpanProcessor(
                destination,
                max_queue_size=int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE", _QUEUED_SPANS)),
                schedule_delay_millis=float(
                    os.environ.get("OTEL_BSP_SCHEDULE_DELAY", _EXPORT_INTERVAL_MS)
                ),
            )
            for destination in destinations
        ]

    def provider(self, service_name: str) -> TracerProvider:
        resource = Resource.create({"service.name": service_name})
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for processor in self._processors:
            provider.add_span_processor(processor)
        return provider

    def close(self) -> None:
        """Send what is queued, giving up soon on a destination that does not answer."""
        deadline = time.monotonic() + _PATIENCE_AT_EXIT
        closers = [threading.Thread(target=each.shutdown, daemon=True) for each in self._processors]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join(max(0, deadline - time.monotonic()))


class _Destination(SpanExporter):
    """An exporter that is imported on first use, and that logs one line for each outage."""

    def __init__(self, url: str, make_exporter: Callable[[], SpanExporter]) -> None:
        self._url = url
        self._make_exporter = make_exporter
        self._is_failing = False

    @cached_property
    def _exporter(self) -> SpanExporter:
        return self._make_exporter()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._exporter.export(spans)
        failed = result is SpanExportResult.FAILURE
        if failed and not self._is_failing:
            logger.warning("Cannot send spans to %s. They are dropped until it answers.", self._url)
        self._is_failing = failed
        return result

    def shutdown(self) -> None:
        """There is nothing to release that the process's exit does not."""


def _otlp_setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}"
    )


def _console_exporter(console_url: str) -> SpanExporter:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter(endpoint=f"{console_url}/v1/traces", timeout=_CONSOLE_TIMEOUT)


def _collector_exporter() -> SpanExporter:
    if _otlp_setting("PROTOCOL") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()
