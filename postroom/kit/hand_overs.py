"""Receiving a message from another service exactly once.

A sender keeps a message until the receiver has acknowledged it, so a crash in between makes it
send the message again. To tell such a repeat, the sender numbers what it sends along a named
stream, and the receiver stores the last number in the transaction that stores the message. One
row per stream does for any number of messages and any length of outage.
"""

import time
from typing import NamedTuple

from postroom.kit.clock import DAY
from postroom.kit.database import Transaction
from postroom.kit.errors import InvalidField

# Well past the 23 days for which the most patient sender retries.
_DAYS_REMEMBERED = 90


class Place(NamedTuple):
    position: int
    # Orders the pieces of one message, when it is handed over in several.
    part: int = 0


def next_position(last: int, now: float) -> int:
    """Microseconds since 1970, or more if need be to keep rising.

    A plain count would repeat itself after a restore from backup, and receivers would take the
    new messages for repeats.
    """
    return max(last + 1, int(now * 1e6))


def sequence_number(position: int) -> str:
    """A position in the 20 digits that AWS's sequence numbers have."""
    return str(2**64 + 256 * position)


def check_stream(stream: str) -> None:
    if not 1 <= len(stream) <= 1024:
        raise InvalidField(f"must be 1 to 1024 characters, not {len(stream)}", "stream")


async def last_accepted(tx: Transaction, stream: str) -> Place:
    """Lock a stream, and say how far it has got."""
    find = "SELECT position, part FROM hand_overs WHERE stream = $1 FOR UPDATE"
    rows = await tx.fetch(find, stream)
    if not rows:
        await tx.execute("DELETE FROM hand_overs WHERE used_day < $1", _today() - _DAYS_REMEMBERED)
        await tx.execute(
            "INSERT INTO hand_overs VALUES ($1, 0, 0, $2) ON CONFLICT DO NOTHING", stream, _today()
        )
        rows = await tx.fetch(find, stream)
    return Place(*rows[0])


async def accept_up_to(tx: Transaction, stream: str, place: Place) -> None:
    await tx.execute(
        "UPDATE hand_overs SET position = $2, part = $3, used_day = $4 WHERE stream = $1",
        stream,
        *place,
        _today(),
    )


def _today() -> int:
    return int(time.time() // DAY)
