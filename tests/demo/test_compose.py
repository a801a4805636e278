import json
import secrets
import shutil
import socket
import subprocess
import time

import pytest

from postroom.client import Postroom
from postroom.kit.addresses import DEFAULT_ENDPOINT, DEFAULT_PORT, PORT_OFFSETS
from tests.demo.support import ROOT, assert_passed, run_demo

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]


def succeeds(*command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def compose():
    """Runs a Compose command. compose.yaml takes BASE_IMAGE from the environment."""
    if not succeeds("docker", "info"):
        pytest.skip("no Docker engine answers")
    installed = [c for c in (["docker", "compose"], ["docker-compose"]) if succeeds(*c, "version")]
    if not installed:
        pytest.skip("Docker Compose is not installed")
    for port in (DEFAULT_PORT + offset for offset in PORT_OFFSETS.values()):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            pytest.skip(f"port {port} is taken")

    command = [*installed[0], "--project-name", f"postroom-test-{secrets.token_hex(4)}"]
    yield lambda *arguments: output_of(*command, *arguments)
    print(output_of(*command, "logs"))
    output_of(*command, "down", "--volumes", "--rmi", "local")


def healthy_containers(compose):
    deadline = time.monotonic() + 120
    ids = compose("ps", "--quiet").split()
    while True:
        containers = json.loads(output_of("docker", "inspect", *ids))
        health = {each["Name"]: each["State"]["Health"]["Status"] for each in containers}
        if set(health.values()) == {"healthy"}:
            return containers
        assert time.monotonic() < deadline, health
        time.sleep(0.5)


def test_the_demo_passes_against_the_stack_and_messages_outlive_the_containers(compose, tmp_path):
    compose("up", "--build", "--detach")
    containers = healthy_containers(compose)

    published = [
        (binding["HostIp"], int(binding["HostPort"]))
        for container in containers
        for bindings in container["HostConfig"]["PortBindings"].values()
        for binding in bindings
    ]
    assert sorted(published) == [("127.0.0.1", port) for port in range(4566, 4571)]
    assert compose("exec", "-T", "sqs", "id", "-u").strip() == "10001"
    assert_passed(run_demo(tmp_path, "--endpoint", DEFAULT_ENDPOINT))

    with Postroom(DEFAULT_ENDPOINT) as postroom:
        postroom.create_queue("kept").send("still here")
    compose("down")
    compose("up", "--detach")
    healthy_containers(compose)
    with Postroom(DEFAULT_ENDPOINT) as postroom:
        assert [each.body for each in postroom.queue("kept").receive()] == ["still here"]
    assert_passed(run_demo(tmp_path, "--endpoint", DEFAULT_ENDPOINT))
