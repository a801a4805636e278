"""Checking what the workers made against the picture that was uploaded."""

import email
import email.policy
from typing import NamedTuple

from PIL import Image, ImageStat

from . import headline, notify, thumbnail
from .pictures import open_picture
from .upload import Upload

# Out of 255. Shrinking keeps a picture's average colour, apart from rounding.
_COLOUR_TOLERANCE = 8


class Result(NamedTuple):
    job: str
    is_right: bool
    description: str


def check_results(upload: Upload, user: str, file_name: str) -> list[Result]:
    picture = open_picture(upload.path("original"))
    return [
        _thumbnail(upload, picture),
        _headline(upload, picture),
        _notification(upload, user, file_name),
    ]


def _thumbnail(upload: Upload, picture: Image.Image) -> Result:
    small = open_picture(upload.path(thumbnail.RESULT))
    scale = min(1, thumbnail.LONGEST_SIDE / max(picture.size))
    has_the_shape = all(
        abs(side - whole * scale) <= 1 for side, whole in zip(small.size, picture.size, strict=True)
    )
    has_the_colours = all(
        abs(made - original) <= _COLOUR_TOLERANCE
        for made, original in zip(_average_colour(small), _average_colour(picture), strict=True)
    )
    description = f"{small.width}x{small.height}, from {picture.width}x{picture.height}"
    return Result("thumbnail", has_the_shape and has_the_colours, description)


def _average_colour(picture: Image.Image) -> list[float]:
    # "RGBa" weighs each pixel by its opacity, so the colour of invisible ones does not count.
    return ImageStat.Stat(picture.convert("RGBa")).mean


def _headline(upload: Upload, picture: Image.Image) -> Result:
    written = upload.path(headline.RESULT).read_text(encoding="utf-8")
    return Result("headline", written == headline.write_headline(picture), written)


def _notification(upload: Upload, user: str, file_name: str) -> Result:
    sent = upload.path(notify.RESULT).read_bytes()
    mail = email.message_from_bytes(sent, policy=email.policy.default)
    text = mail.get_content().strip()
    is_right = mail["To"] == user and repr(file_name) in text
    return Result("notify", is_right, f"To {mail['To']}: {text}")
