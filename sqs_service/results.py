"""Turning the fate of each entry in a batch into its result."""

from collections.abc import Iterable

from postroom.api.sqs.v1.message_pb2 import (
    DeleteEntry,
    EntryResult,
    Message,
    SendResult,
    VisibilityEntry,
)
from postroom.kit.errors import PostroomError


def send_results(
    entry_ids: Iterable[str], fates: Iterable[Message | PostroomError]
) -> list[SendResult]:
    return [
        SendResult(id=entry_id, error=fate.to_entry())
        if isinstance(fate, PostroomError)
        else SendResult(id=entry_id, message_id=fate.id, sequence_number=fate.sequence_number)
        for entry_id, fate in zip(entry_ids, fates, strict=True)
    ]


def entry_results(
    entries: Iterable[DeleteEntry | VisibilityEntry], refusals: Iterable[PostroomError | None]
) -> list[EntryResult]:
    return [
        EntryResult(id=entry.id, error=refusal.to_entry()) if refusal else EntryResult(id=entry.id)
        for entry, refusal in zip(entries, refusals, strict=True)
    ]
