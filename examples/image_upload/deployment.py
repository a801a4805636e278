"""Setting the site up for one run, and taking it down: a topic, three queues, three workers."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from postroom.client import Postroom, Queue, Topic

from . import worker


@contextmanager
def deployed(postroom: Postroom) -> Iterator[Topic]:
    """Gives the topic to publish uploads to. On leaving, workers finish what they have begun."""
    # Names of its own keep a run apart from other runs, and from your own queues.
    run = secrets.token_hex(2)
    with ExitStack() as cleanup:
        topic = postroom.create_topic(f"uploads-{run}")
        cleanup.callback(topic.delete)
        processes = []
        for job in worker.JOBS:
            queue = postroom.create_queue(f"{job}-{run}")
            cleanup.callback(queue.delete)
            _let_topic_send(topic, queue)
            # Raw, so that the body is the event itself and not SNS's envelope around it.
            topic.subscribe(queue, raw=True)
            process = _start_worker(job, queue.name)
            # This closes the worker's input, which tells it to stop, and waits until it has.
            cleanup.callback(process.communicate)
            processes.append(process)
        # The queues would hold the event until the workers came. Waiting for them here only keeps
        # Python's start-up out of the trace.
        for process in processes:
            if not (process.stdout and process.stdout.readline()):
                sys.exit("A worker did not start.")
        yield topic


def _let_topic_send(topic: Topic, queue: Queue) -> None:
    """On AWS a subscription is not enough. The queue has to allow the topic in as well."""
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue.arn,
        "Condition": {"ArnEquals": {"aws:SourceArn": topic.arn}},
    }
    queue.set_access_policy({"Version": "2012-10-17", "Statement": [statement]})


def _start_worker(job: str, queue_name: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-m", worker.__name__, job, queue_name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Ctrl-C then reaches only this process, which stops the workers in order.
        start_new_session=True,
    )
