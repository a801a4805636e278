"""What the clients did and saw. Times are this process's monotonic clock."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple


class Value(NamedTuple):
    """A message's body. No two are the same."""

    route: str
    group: int
    number: int

    def __str__(self) -> str:
        return f"{self.route}/{self.group}/{self.number}"

    @classmethod
    def parse(cls, body: str) -> "Value":
        route, group, number = body.split("/")
        return cls(route, int(group), int(number))

    @property
    def is_fifo(self) -> bool:
        return self.route.endswith(".fifo")


class Fate(Enum):
    ACKNOWLEDGED = "acknowledged"
    # The service said that it stored nothing.
    REFUSED = "refused"
    # The call timed out or was cut off, so the message may or may not be there.
    UNKNOWN = "unknown"


class Seen(NamedTuple):
    value: Value
    message_id: str
    receive_count: int


class Receive(NamedTuple):
    # The leases were granted at some moment between these two.
    began: float
    ended: float
    messages: list[Seen]


@dataclass
class History:
    visibility_timeout: float
    # The last word on each value. A FIFO send is repeated until it is acknowledged.
    fates: dict[Value, Fate] = field(default_factory=dict)
    # In messages. One that is repeated counts once.
    sends_tried: int = 0
    sends_acknowledged: int = 0
    receives: list[Receive] = field(default_factory=list)
    first_delete_began: dict[Value, float] = field(default_factory=dict)
    first_delete_acknowledged: dict[Value, float] = field(default_factory=dict)
