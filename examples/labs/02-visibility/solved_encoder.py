"""Encodes videos, and ends when the queue has been quiet for two seconds."""

import os
import time

from postroom.client import Postroom, Queue, trace_to_console


def encode(video: str, progress: Queue) -> None:
    """Plays a job that takes two seconds, or as many as JOB_SECONDS says."""
    progress.send(f"started {video}")
    time.sleep(float(os.environ.get("JOB_SECONDS", "2")))
    progress.send(f"finished {video}")


trace_to_console("encoder")
with Postroom() as postroom:
    videos, progress = postroom.queue("videos"), postroom.queue("progress")
    while messages := videos.receive(wait=2, visibility_timeout=30):
        for message in messages:
            print(f"worker {os.getpid()} takes {message.body}, receive {message.receive_count}")
            with message.processing():
                encode(message.body, progress)
                message.delete()
