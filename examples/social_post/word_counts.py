"""The statistics worker. A toy: it counts a post's words, and finds the commonest."""

import json
from collections import Counter
from pathlib import Path

from postroom.client import Message

from ..storage import save
from .post import Post

RESULT = "statistics.json"


def handle(message: Message, folder: Path) -> None:
    post = Post.from_json(message.body)
    words = Counter(post.words())
    statistics = {"words": words.total(), "commonest": dict(words.most_common(1))}
    save(post.path(folder, RESULT), json.dumps(statistics).encode())
