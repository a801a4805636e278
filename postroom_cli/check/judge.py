"""Reading a history for broken promises.

A client knows only when a call began and ended. So each rule gives the services the benefit of
every doubt, and what it does report cannot be explained by timing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from postroom_cli.check.history import Fate, History, Value

# If most sends failed, the faults only showed that a stopped service does nothing wrong.
LEAST_ACKNOWLEDGED = 0.8
# Replicas agree on the time to within a round trip to their database.
_CLOCK_ERROR = 0.1


def _lost(history: History) -> Iterator[Value]:
    received = {seen.value for receive in history.receives for seen in receive.messages}
    return (
        value
        for value, fate in history.fates.items()
        if fate is Fate.ACKNOWLEDGED and value not in received
    )


def _never_sent(history: History) -> Iterator[Value]:
    for receive in history.receives:
        for seen in receive.messages:
            if history.fates.get(seen.value, Fate.REFUSED) is Fate.REFUSED:
                yield seen.value


def _stored_twice(history: History) -> Iterator[Value]:
    ids: dict[Value, str] = {}
    for receive in history.receives:
        for value, message_id, _ in receive.messages:
            if ids.setdefault(value, message_id) != message_id:
                yield value


def _back_after_delete(history: History) -> Iterator[Value]:
    for receive in history.receives:
        for seen in receive.messages:
            if history.first_delete_acknowledged.get(seen.value, receive.began) < receive.began:
                yield seen.value


def _leased_twice(history: History) -> Iterator[Value]:
    leases: dict[str, list[tuple[int, float, float, Value]]] = defaultdict(list)
    for began, ended, messages in history.receives:
        for value, message_id, count in messages:
            leases[message_id].append((count, began, ended, value))
    lease_length = history.visibility_timeout - _CLOCK_ERROR
    for of_one_message in leases.values():
        for (count, began, _, value), (next_count, _, next_ended, _) in pairwise(
            sorted(of_one_message)
        ):
            if count == next_count or next_ended < began + lease_length:
                yield value


def _out_of_order(history: History) -> Iterator[Value]:
    """A FIFO message comes right after its predecessor, or once that one is being deleted."""
    for receive in history.receives:
        latest: dict[tuple[str, int], int] = {}
        for value, _, _ in receive.messages:
            if not value.is_fifo:
                continue
            before = value._replace(number=value.number - 1)
            if value[:2] in latest:
                is_in_turn = latest[value[:2]] == before.number
            else:
                deleted_at = history.first_delete_began.get(before, float("inf"))
                is_in_turn = value.number == 0 or deleted_at <= receive.ended
            latest[value[:2]] = value.number
            if not is_in_turn:
                yield value


RULES: dict[str, Callable[[History], Iterator[Value]]] = {
    "acknowledged and then lost": _lost,
    "received although never sent, or refused": _never_sent,
    "stored twice": _stored_twice,
    "received after its delete was acknowledged": _back_after_delete,
    "held by two consumers at once": _leased_twice,
    "received out of its FIFO group's order": _out_of_order,
}


@dataclass(frozen=True)
class Verdict:
    # The messages at fault, under each rule that was broken.
    violations: dict[str, list[Value]]
    share_acknowledged: float

    @property
    def word(self) -> str:
        if self.violations:
            return "invalid"
        return "valid" if self.share_acknowledged >= LEAST_ACKNOWLEDGED else "unknown"


def judge(history: History) -> Verdict:
    found = {rule: sorted(set(check(history))) for rule, check in RULES.items()}
    return Verdict(
        {rule: values for rule, values in found.items() if values},
        history.sends_acknowledged / max(1, history.sends_tried),
    )
