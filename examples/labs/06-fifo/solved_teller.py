"""Sends a day's entries to the ledger. Ada's withdrawal is covered only after her deposits."""

from postroom.client import Postroom, Queue, trace_to_console

ENTRIES = [
    ("t1", "ada", +50),
    ("t2", "bob", +20),
    ("t3", "ada", +50),
    ("t4", "ada", -80),
    ("t5", "bob", -5),
]


def send(ledger: Queue, entry_id: str, account: str, amount: int) -> str:
    body = f"{entry_id} {account} {amount:+}"
    # A FIFO queue insists on both of these ids.
    return ledger.send(body, group_id=account, deduplication_id=entry_id)


trace_to_console("teller")
with Postroom() as postroom:
    ledger = postroom.queue("ledger.fifo")
    for entry in ENTRIES:
        print(entry[0], "is message", send(ledger, *entry))
    # Suppose that the reply to the last send was lost. All that a sender can do is send again.
    print(ENTRIES[-1][0], "again is message", send(ledger, *ENTRIES[-1]))
