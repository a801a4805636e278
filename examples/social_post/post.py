"""The event."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Post:
    id: int
    author: str
    language: str
    text: str

    @classmethod
    def from_json(cls, text: str) -> "Post":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    def words(self) -> list[str]:
        return re.findall(r"\w+", self.text.lower())

    def path(self, folder: Path, result: str) -> Path:
        return folder / str(self.id) / result
