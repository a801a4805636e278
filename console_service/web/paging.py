"""Showing a long list a page at a time."""

import re
from collections.abc import Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Page(Generic[Item]):
    def __init__(self, items: Sequence[Item], wanted: str, size: int) -> None:
        """A page past the end, as one becomes when its items are deleted, gives the last."""
        self.total = len(items)
        self.count = max(1, -(-self.total // size))
        self.number = (
            min(int(wanted), self.count) if re.fullmatch(r"[1-9][0-9]{0,8}", wanted) else 1
        )
        self.start = (self.number - 1) * size
        self.items = items[self.start : self.start + size]
