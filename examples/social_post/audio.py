"""A toy for text-to-speech: it sounds the letters A to Z in Morse code, in a real WAV file."""

import io
import math
import wave
from pathlib import Path
from string import ascii_lowercase

from postroom.client import Message

from ..storage import save
from .post import Post

RESULT = "morse.wav"
FRAMES_IN_A_DOT = 480

_RATE = 8000
_PITCH = 600
_ALPHABET = (
    ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- "
    "-. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --.."
)
_CODES = dict(zip(ascii_lowercase, _ALPHABET.split(), strict=True))
_SILENCE = bytes([128]) * FRAMES_IN_A_DOT
_TONE = bytes(
    128 + round(80 * math.sin(math.tau * _PITCH * frame / _RATE))
    for frame in range(FRAMES_IN_A_DOT)
)


def handle(message: Message, folder: Path) -> None:
    post = Post.from_json(message.body)
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, _RATE, 0, "NONE", ""))
        sound.writeframes((_SILENCE * 7).join(_word(word) for word in post.words()))
    save(post.path(folder, RESULT), file.getvalue())


def _word(word: str) -> bytes:
    return (_SILENCE * 3).join(_letter(_CODES[each]) for each in word if each in _CODES)


def _letter(code: str) -> bytes:
    return _SILENCE.join(_TONE if mark == "." else _TONE * 3 for mark in code)
