"""Waiting for what the workers make, and checking it against the picture that was uploaded."""

import email
import email.policy
import time
from typing import NamedTuple

from PIL import Image, ImageStat

from . import headline, notify, thumbnail
from .pictures import open_picture
from .upload import Upload

_PATIENCE = 30
# Out of 255. Shrinking keeps a picture's average colour, apart from rounding.
_COLOUR_TOLERANCE = 8


class Result(NamedTuple):
    job: str
    description: str
    is_right: bool


def wait_for_results(upload: Upload) -> list[str]:
    """The names of the files that never came."""
    deadline = time.monotonic() + _PATIENCE
    names = (thumbnail.RESULT, headline.RESULT, notify.RESULT)
    while True:
        missing = [name for name in names if not upload.path(name).exists()]
        if not missing or time.monotonic() > deadline:
            return missing
        time.sleep(0.02)


def check_results(upload: Upload, picture: Image.Image) -> list[Result]:
    return [_thumbnail(upload, picture), _headline(upload, picture), _notification(upload)]


def _thumbnail(upload: Upload, picture: Image.Image) -> Result:
    path = upload.path(thumbnail.RESULT)
    small = open_picture(path)
    scale = min(1, thumbnail.LONGEST_SIDE / max(picture.size))
    has_the_shape = all(
        abs(side - whole * scale) <= 1 for side, whole in zip(small.size, picture.size, strict=True)
    )
    has_the_colours = all(
        abs(made - original) <= _COLOUR_TOLERANCE
        for made, original in zip(_average_colour(small), _average_colour(picture), strict=True)
    )
    description = f"{small.width}x{small.height}, {path}"
    return Result("thumbnail", description, has_the_shape and has_the_colours)


def _average_colour(picture: Image.Image) -> list[float]:
    # "RGBa" weighs each pixel by its opacity, so the colour of invisible ones does not count.
    return ImageStat.Stat(picture.convert("RGBa")).mean


def _headline(upload: Upload, picture: Image.Image) -> Result:
    written = upload.path(headline.RESULT).read_text(encoding="utf-8")
    return Result("headline", written, written == headline.write_headline(picture))


def _notification(upload: Upload) -> Result:
    sent = upload.path(notify.RESULT).read_bytes()
    mail = email.message_from_bytes(sent, policy=email.policy.default)
    text = mail.get_content().strip()
    is_right = mail["To"] == upload.user and repr(upload.file_name) in text
    return Result("notify", f"To {mail['To']}: {text}", is_right)
