"""How journeys ended badly.

Spans can be sampled out, evicted or lost in a crash. So whatever makes a message disappear
without being consumed also writes a row here, in the transaction that removes it.
"""

from collections.abc import Iterable

from postroom.api.admin.v1.service_pb2 import HistoryEvent
from postroom.kit.clock import to_timestamp
from postroom.kit.database import Transaction

EVENTS_KEPT = 100_000


async def record(
    tx: Transaction,
    message_ids: Iterable[str],
    kind: HistoryEvent.Kind.ValueType,
    resource_arn: str,
    detail: str,
    now: float,
) -> None:
    await tx.execute_many(
        "INSERT INTO history (message_id, kind, resource_arn, detail, happened_at)"
        " VALUES ($1, $2, $3, $4, $5)",
        [(message_id, kind, resource_arn, detail, now) for message_id in message_ids],
    )
    await tx.execute(
        "DELETE FROM history WHERE id IN (SELECT id FROM history"
        " WHERE id <= (SELECT max(id) FROM history) - $1 FOR UPDATE SKIP LOCKED)",
        EVENTS_KEPT,
    )


async def events_of(tx: Transaction, message_id: str) -> list[HistoryEvent]:
    rows = await tx.fetch(
        "SELECT kind, resource_arn, detail, happened_at FROM history"
        " WHERE message_id = $1 ORDER BY id LIMIT 1000",
        message_id,
    )
    return [
        HistoryEvent(kind=kind, resource_arn=arn, detail=detail, event_time=to_timestamp(at))
        for kind, arn, detail, at in rows
    ]
