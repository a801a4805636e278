"""The worker that makes a small copy of the picture."""

from .pictures import open_picture
from .upload import Upload

RESULT = "thumbnail.png"
LONGEST_SIDE = 256


def handle(upload: Upload) -> None:
    picture = open_picture(upload.path("original"))
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    # A message can arrive twice. Writing the same file again does no harm.
    picture.save(upload.path(RESULT))
