"""The latest spans, in an SQLite file of their own.

Unlike a message, a span is not promised to anyone. Writes are not synced, the oldest spans make
way for new ones, and a full disk costs spans but fails no call.
"""

import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from console_service.otlp import ReceivedSpan
from postroom.kit.errors import StartupError

logger = logging.getLogger(__name__)

MAX_SPANS = 200_000
MAX_BYTES = 128 * 1024 * 1024

_SCHEMA_VERSION = 1
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;  -- a power cut loses the last writes, and corrupts nothing
    PRAGMA journal_size_limit = 8388608;
"""
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE spans (
        position INTEGER PRIMARY KEY,  -- rises by one with each span
        bytes_before INTEGER NOT NULL,  -- the size of every span that came earlier
        size INTEGER NOT NULL,
        trace_id BLOB NOT NULL,
        span_id BLOB NOT NULL,
        message_id TEXT,
        service TEXT NOT NULL,
        span BLOB NOT NULL,  -- in OTLP's protobuf
        UNIQUE (trace_id, span_id)  -- an exporter that retries sends a span twice
    );
    CREATE INDEX spans_by_message ON spans (message_id) WHERE message_id IS NOT NULL;
    PRAGMA user_version = {_SCHEMA_VERSION};
    COMMIT;
"""
_BYTES_SO_FAR = "(SELECT bytes_before + size FROM spans ORDER BY position DESC LIMIT 1)"
_INSERT = f"""
    INSERT OR IGNORE INTO spans (bytes_before, size, trace_id, span_id, message_id, service, span)
    VALUES (coalesce({_BYTES_SO_FAR}, 0), ?, ?, ?, ?, ?, ?)
"""
# The search for the oldest span to keep passes over only those that are about to go.
_EVICT = f"""
    DELETE FROM spans WHERE position < (
        SELECT position FROM spans
        WHERE position > (SELECT max(position) FROM spans) - ?
          AND bytes_before >= {_BYTES_SO_FAR} - ?
        ORDER BY position LIMIT 1
    )
"""


class TraceStore:
    """For one thread at a time."""

    def __init__(self, path: Path, max_spans: int = MAX_SPANS, max_bytes: int = MAX_BYTES) -> None:
        self._limits = (max_spans, max_bytes)
        self._is_failing = False
        try:
            self.connection = sqlite3.connect(path, check_same_thread=False)
            self.connection.executescript(_PRAGMAS)
            (version,) = self.connection.execute("PRAGMA user_version").fetchone()
            if version == 0:
                self.connection.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise StartupError(
                f"Cannot open {path}: {error}. It holds only traces, and is safe to delete."
            ) from None
        if version > _SCHEMA_VERSION:
            self.close()
            raise StartupError(
                f"{path} was written by a newer Postroom. Upgrade, or delete it and its traces."
            )

    def close(self) -> None:
        self.connection.close()

    def add(self, spans: Sequence[ReceivedSpan]) -> bool:
        """Store the spans, and say whether that worked."""
        try:
            with self.connection:
                self.connection.executemany(_INSERT, map(_row, spans))
                self.connection.execute(_EVICT, self._limits)
        except sqlite3.Error as error:
            if not self._is_failing:
                logger.warning("Cannot store spans (%s). They are dropped for now.", error)
            self._is_failing = True
        else:
            self._is_failing = False
        return not self._is_failing

    def spans_of(self, trace_id: bytes) -> list[ReceivedSpan]:
        rows = self.connection.execute(
            "SELECT service, span FROM spans WHERE trace_id = ?", (trace_id,)
        )
        return [ReceivedSpan(service, Span.FromString(span)) for service, span in rows]

    def recent_trace_ids(self, limit: int, message_id: str | None = None) -> list[bytes]:
        """The traces that last gained a span; with `message_id`, a span about that message."""
        where, values = ("", ()) if message_id is None else ("WHERE message_id = ?", (message_id,))
        query = f"SELECT trace_id FROM spans {where} ORDER BY position DESC"
        found: dict[bytes, None] = {}
        with closing(self.connection.execute(query, values)) as rows:
            for (trace_id,) in rows:
                found[trace_id] = None
                if len(found) == limit:
                    break
        return list(found)


def _row(received: ReceivedSpan) -> tuple[object, ...]:
    service, span = received
    encoded = span.SerializeToString()
    message_id = next(
        (each.value.string_value for each in span.attributes if each.key == "messaging.message.id"),
        None,
    )
    size = len(encoded) + len(service) + len(message_id or "")
    return size, span.trace_id, span.span_id, message_id, service, encoded
