"""Counts for metrics. Each reads an index, and stops at a limit."""

from postroom.api.sns.v1.topic_pb2 import TopicSettings
from postroom.kit.database import Transaction

_WAITING = """(SELECT count(*) FROM (SELECT 1 FROM outbox_entries
    WHERE outbox_id = {} ORDER BY position LIMIT {}) AS waiting)"""
_OF_TOPICS = f"""SELECT arn, {_WAITING.format("topics.id", "$5")}
    FROM topics WHERE arn >= $1 AND arn < $2 AND arn <> $3 ORDER BY arn LIMIT $4"""
_SHARED = f"SELECT {_WAITING.format('outboxes.id', '$1')} FROM outboxes WHERE id < 0"


async def outbox_sizes(
    tx: Transaction, bounds: tuple[str, str, str, int], most: int
) -> list[tuple[str, int]]:
    return await tx.fetch(_OF_TOPICS, *bounds, most)


async def shared_outboxes_size(tx: Transaction, most: int) -> int:
    return min(most, sum(size for (size,) in await tx.fetch(_SHARED, most)))


async def archives_due_by(
    tx: Transaction, after: str, then: float, limit: int
) -> list[tuple[int, str, int]]:
    """The id, ARN and retention of each topic whose archive housekeeping may trim by then."""
    rows = await tx.fetch(
        "SELECT id, arn, settings FROM topics"
        " WHERE arn > $1 AND archive_started_at IS NOT NULL AND due_at <= $2 ORDER BY arn LIMIT $3",
        after,
        then,
        limit,
    )
    return [
        (topic_id, arn, TopicSettings.FromString(settings).archive_retention.seconds)
        for topic_id, arn, settings in rows
    ]


async def count_archived_before(tx: Transaction, topic_id: int, before: float, most: int) -> int:
    count: int = await tx.fetch_value(
        "SELECT count(*) FROM (SELECT published_at FROM archive WHERE topic_id = $1"
        " ORDER BY position LIMIT $3) AS oldest WHERE published_at < $2",
        topic_id,
        before,
        most,
    )
    return count
