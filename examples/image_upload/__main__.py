"""Upload one picture, wait for the three workers, and check what they made."""

import argparse
import sys
import tempfile
from pathlib import Path

from opentelemetry import trace

from postroom.client import Postroom, PostroomError, trace_to_console

from .deployment import deployed
from .pictures import UnreadablePicture, open_picture, paint_sunset
from .results import check_results, wait_for_results
from .upload import upload_picture

USER = "you@example.com"

tracer = trace.get_tracer("image-upload")


def run(path: Path) -> bool:
    """True if every result is right."""
    try:
        picture = open_picture(path)
    except UnreadablePicture as reason:
        sys.exit(f"Cannot upload {str(path)!r}: {reason}.")

    trace_to_console("image-upload")
    with Postroom() as postroom, deployed(postroom) as topic:
        folder = Path(tempfile.mkdtemp(prefix="postroom-upload-"))
        with tracer.start_as_current_span("upload picture") as span:
            upload = upload_picture(path, USER, folder, topic)
        print(f"Uploaded {path.name!r}, {picture.width}x{picture.height}, and published one event.")
        if missing := wait_for_results(upload):
            sys.exit(f"The workers did not make {' or '.join(missing)}.")

    results = check_results(upload, picture)
    for job, description, is_right in results:
        print(f"  {'ok' if is_right else 'WRONG':<5} {job:<9}  {description}")
    if span.get_span_context().trace_flags.sampled:
        print(f"Trace {span.get_span_context().trace_id:032x}")
    return all(result.is_right for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="a picture to upload, in place of a painted one")
    path: Path | None = parser.parse_args().image
    with tempfile.TemporaryDirectory() as easel:
        if path is None:
            path = Path(easel, "sunset.jpg")
            paint_sunset().save(path, quality=90)
        try:
            sys.exit(0 if run(path) else 1)
        except PostroomError as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)


if __name__ == "__main__":
    main()
