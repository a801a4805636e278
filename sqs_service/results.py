"""The entries of a batch, and turning the fate of each into its result."""

from collections.abc import Iterable, Sequence

from postroom.api.sqs.v1.message_pb2 import (
    DeleteEntry,
    EntryResult,
    Message,
    SendEntry,
    SendResult,
    VisibilityEntry,
)
from postroom.kit import checks
from postroom.kit.errors import InvalidField, PostroomError

# Results repeat the ids, and a reply too large to send would hide that the work was done.
_MAX_ID_LENGTH = 128


def check_entries(
    entries: Sequence[SendEntry | DeleteEntry | VisibilityEntry], field: str = "entries"
) -> None:
    checks.batch_size(entries, field)
    for entry in entries:
        if len(entry.id) > _MAX_ID_LENGTH:
            raise InvalidField(f"must have ids of up to {_MAX_ID_LENGTH} characters", field)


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
