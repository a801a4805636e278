"""A toy translator: English to Spanish, word for word, from a very small glossary."""

from pathlib import Path

from postroom.client import Message

from ..storage import save
from .post import Post

RESULT = "spanish.txt"

_GLOSSARY = {
    "a": "un",
    "and": "y",
    "bread": "pan",
    "cat": "gato",
    "coffee": "café",
    "dog": "perro",
    "drinks": "bebe",
    "eats": "come",
    "hello": "hola",
    "milk": "leche",
    "my": "mi",
    "the": "el",
    "today": "hoy",
    "world": "mundo",
}


def handle(message: Message, folder: Path) -> None:
    post = Post.from_json(message.body)
    spanish = " ".join(_GLOSSARY.get(word, word) for word in post.words())
    save(post.path(folder, RESULT), spanish.encode())
