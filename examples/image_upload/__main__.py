"""Upload a picture and check what the workers make of it. Then upload one that is corrupt."""

import io
import json
import sys
from pathlib import Path
from urllib.parse import urlencode

from ..scaffolding import Stage, command_line, run, wait_for
from ..web_client import post
from .pictures import UnreadablePicture, open_picture, paint_sunset
from .results import check_results
from .site import ATTEMPTS, JOBS, Site, deploy
from .upload import Upload

USER = "you@example.com"


def demonstrate(stage: Stage, site: Site) -> None:
    def upload_picture(content: bytes, name: str) -> Upload:
        reply = post(f"{site.url}/pictures?{urlencode({'user': USER, 'name': name})}", content)
        if reply.status != 202:
            sys.exit(f"Cannot upload {name!r}: {reply.body.decode().strip()}")
        return Upload(stage.folder / json.loads(reply.body)["id"])

    paint_sunset().save(sunset := io.BytesIO(), "JPEG", quality=90)
    own: Path | None = stage.options.image
    content, name = (own.read_bytes(), own.name) if own else (sunset.getvalue(), "sunset.jpg")
    with stage.traced("upload picture"):
        upload = upload_picture(content, name)
    print(f"Uploaded {name!r} over HTTP. The site published one event, and answered 202.")
    for job in JOBS.values():
        wait_for(job.RESULT, upload.path(job.RESULT).exists)
    for result in check_results(upload, USER, name):
        stage.check(*result)

    print(f"Uploading half a JPEG. Two workers will each fail on it {ATTEMPTS} times.")
    corrupt = upload_picture(sunset.getvalue()[: sunset.tell() // 2], "corrupt.jpg")
    wait_for("the dead letters", lambda: site.dead_letters.depth().available >= 2)
    dead = site.dead_letters.peek()
    sources = sorted(str(letter.dead_letter_source_arn).rpartition(":")[2] for letter in dead)
    stage.check(
        "dead-letters",
        sources == [stage.name("headline"), stage.name("thumbnail")]
        and all(corrupt.folder.name in letter.body for letter in dead),
        f"{site.dead_letters.name} holds its event, from {' and '.join(sources)}",
    )


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--image", type=Path, help="a picture to upload, in place of a painted one")
    options = parser.parse_args()
    if options.image:
        try:
            open_picture(options.image)
        except UnreadablePicture as reason:
            sys.exit(f"Cannot upload {str(options.image)!r}: {reason}.")
    run("image-upload", options, deploy, demonstrate)
