"""Reading traces and stories from the console."""

import time
from collections import Counter
from http import HTTPStatus
from typing import Any

import msgspec

from console_service.views import SpanView, TraceView
from postroom.kit.addresses import Addresses, why_no_answer
from postroom.kit.fetching import FAILURES, fetch
from postroom_cli.failures import Failure

_PATIENCE = 10
# The console may have to wait for each service in turn.
_PATIENCE_WITH_SERVICES = 30


def ask_console(addresses: Addresses, path: str) -> Any:
    """The JSON of an answer, for a command. Anything else is the command's failure."""
    where = addresses.console_url
    try:
        status, body = fetch(addresses, "console", path, _PATIENCE_WITH_SERVICES)
        answer = msgspec.json.decode(body, type=dict)
    except FAILURES as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Failure(why_no_answer(where, str(error))) from None
        raise Failure(
            f"Postroom's console does not answer at {where} ({error}). Start it with "
            "`postroom up`, or set POSTROOM_ENDPOINT to where it runs."
        ) from None
    except msgspec.DecodeError:
        raise Failure(
            f"what answers at {where}, with {status}, is not Postroom's console"
        ) from None
    if status != HTTPStatus.OK:
        raise Failure(str(answer.get("error", f"{where} answered with status {status}")))
    return answer


def read_trace(addresses: Addresses, trace_id: str) -> list[SpanView]:
    """The spans that the store holds now, which may be none."""
    status, body = fetch(addresses, "console", f"/api/traces/{trace_id}", _PATIENCE)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise PermissionError("traces are for operators, and POSTROOM_TOKEN is not an operator's")
    return msgspec.json.decode(body, type=TraceView).spans if status == HTTPStatus.OK else []


def read_finished_trace(addresses: Addresses, trace_id: str) -> list[SpanView]:
    """Each process exports in its own time, so wait a little for the spans still on their way."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        spans = read_trace(addresses, trace_id)
        if _is_whole(spans) or time.monotonic() > deadline:
            return spans
        time.sleep(0.05)


def _is_whole(spans: list[SpanView]) -> bool:
    """Every span has its parent, and every message that was processed its wait and its delete."""
    known = {None, *(span.span_id for span in spans)}
    done = Counter(span.name.partition(" ")[0] for span in spans if span.status != "error")
    return (
        bool(spans)
        and all(span.parent_span_id in known for span in spans)
        and done["process"] <= min(done["wait"], done["delete"])
    )
