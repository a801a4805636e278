"""Receipt handles. Each names one receive of one message, and only its own queue accepts it."""

import struct

from msgspec import Struct

from postroom.kit.errors import InvalidReceipt, MissingField
from postroom.kit.keys import Keys
from sqs_service.queue import Queue

_LAYOUT = struct.Struct("!qid")


class Receipt(Struct):
    row_id: int
    receive_count: int
    received_at: float


class Receipts:
    def __init__(self, keys: Keys, queue: Queue) -> None:
        self._keys = keys
        # The time tells this queue from an earlier one of the same name.
        self._purpose = f"receipt {queue.arn} {int(queue.created_at * 1e6)}".encode()

    def issue(self, row_id: int, receive_count: int, received_at: float) -> str:
        return self._keys.issue_token(
            _LAYOUT.pack(row_id, receive_count, received_at), self._purpose
        )

    def read(self, handle: str) -> Receipt:
        if not handle:
            raise MissingField("is required", "receipt_handle")
        content = self._keys.read_token(handle, self._purpose)
        if content is None:
            raise InvalidReceipt("was not issued by this queue", "receipt_handle")
        return Receipt(*_LAYOUT.unpack(content))
