"""A real file system that really fills up."""

import errno
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from postroom.kit.errors import StorageFull
from postroom_cli.launcher.background import background_server
from postroom_cli.sandbox import Sandbox


@pytest.fixture
def small_disk(tmp_path):
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path], capture_output=True
    )
    if mounted.returncode:
        pytest.skip("mounting a small tmpfs needs root on Linux")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def fill(disk, leaving):
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, pytest.raises(OSError) as full:
        while True:
            file.write(bytes(65536))
    assert full.value.errno == errno.ENOSPC
    with ballast.open("r+b") as file:
        file.truncate(ballast.stat().st_size - leaving)
    return ballast


def test_a_full_disk_refuses_clearly_acknowledges_nothing_and_recovers(small_disk):
    with background_server(small_disk / "data") as server, Sandbox(server.addresses) as sandbox:
        queue, topic = sandbox.client.create_queue("orders"), sandbox.client.create_topic("events")
        topic.subscribe(queue, raw=True)
        ballast = fill(small_disk, leaving=1_000_000)

        def attempt(number):
            # Large and small together, so that one failure shares its commit with other requests.
            body = f"{number} " + "x" * (100_000 if number % 3 == 0 else 100)
            try:
                (queue.send if number % 2 else topic.publish)(body)
            except StorageFull as refusal:
                assert "disk is full" in str(refusal)
                return None
            return number

        with ThreadPoolExecutor(8) as pool:
            acknowledged = set(pool.map(attempt, range(200))) - {None}
        assert 0 < len(acknowledged) < 200
        with pytest.raises(ClientError, match="disk is full") as refusal:
            sandbox.sqs.send_message(QueueUrl="orders", MessageBody="x" * 1_000_000)
        assert refusal.value.response["ResponseMetadata"]["HTTPStatusCode"] == 503

        ballast.unlink()
        acknowledged |= {attempt(201), attempt(202)}
        # The relay rests for a moment after a failure, so a settle is not enough: wait for them.
        arrived = []
        while len(arrived) < len(acknowledged):
            sandbox.advance(20)
            messages = queue.receive(max_messages=100, wait=1, visibility_timeout=43200)
            arrived += [int(message.body.split()[0]) for message in messages]
        sandbox.settle()

        assert sorted(arrived) == sorted(acknowledged)
        assert queue.receive() == []
