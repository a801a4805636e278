"""One worker's process: `python -m examples.image_upload.worker JOB QUEUE`."""

import sys

from postroom.client import Message, Postroom, Worker, trace_to_console

from . import headline, notify, thumbnail
from .upload import Upload

JOBS = {"thumbnail": thumbnail, "headline": headline, "notify": notify}


def main(job: str, queue_name: str) -> None:
    def handle(message: Message) -> None:
        JOBS[job].handle(Upload.from_json(message.body))

    trace_to_console(f"{job}-worker")
    with Postroom() as postroom, Worker(postroom.queue(queue_name), handle):
        print("ready", flush=True)
        # Input ends when the application closes it or dies, so no worker is ever left behind.
        sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
