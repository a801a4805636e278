"""The replay pipeline: a queue that nobody reads until some other pipeline has lost its work."""

from postroom.client import Queue

RETENTION = 14 * 24 * 3600


def replay(kept: Queue, to: Queue) -> int:
    """Move the events into one queue. Publishing them again would notify every follower twice."""
    moved = 0
    while messages := kept.receive(100, wait=1):
        for message in messages:
            with message.processing():
                to.send(message.body, attributes=message.attributes)
                message.delete()
        moved += len(messages)
    return moved
