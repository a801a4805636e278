import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from postroom.client import Postroom
from postroom_cli.launcher.background import background_server
from postroom_cli.launcher.ports import free_block
from postroom_cli.traces import read_trace
from tests.demo.support import assert_passed, run_demo, trace_id_in


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    # Strict, to show that the example asks for nothing that AWS would refuse.
    with background_server(tmp_path_factory.mktemp("demo"), "--split", "--strict") as server:
        yield server.addresses


def processes_given(folder):
    """The command lines of the processes that inherited `folder` as their TMPDIR."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"TMPDIR={folder}".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


def test_a_bare_demo_passes_and_leaves_only_its_results(tmp_path):
    demo = run_demo(tmp_path)

    assert_passed(demo)
    assert re.search(r"A bright landscape, 6\d% orange and 3\d% blue", demo.stdout)
    [results] = tmp_path.iterdir()
    assert str(results / "thumbnail.png") in demo.stdout
    with Image.open(results / "thumbnail.png") as thumbnail:
        assert thumbnail.size == (256, 171)
    assert processes_given(tmp_path) == []


def outline(spans, parent_id=None, indent=""):
    """A line for each span, under its parent. Siblings are by name, less the run's suffix."""
    for span in sorted(spans, key=lambda span: span.name):
        if span.parent_span_id == parent_id:
            name = re.sub(r"-[0-9a-f]{4}$", "", span.name)
            yield f"{indent}{name} ({span.service}, {span.kind})"
            yield from outline(spans, span.span_id, indent + "  ")


TRUNK = """\
upload picture (image-upload, internal)
  publish uploads (image-upload, producer)
    postroom.api.sns.v1.TopicService/Publish (postroom-sns, server)
      publish uploads (postroom-sns, producer)
        relay uploads (postroom-sns, client)
"""
BRANCH = """\
          deliver {job} (postroom-delivery, client)
            send {job} (postroom-sqs, producer)
              process {job} ({job}-worker, consumer)
                postroom.api.sqs.v1.QueueService/DeleteMessage (postroom-sqs, server)
                  delete {job} (postroom-sqs, internal)
              wait {job} (postroom-sqs, internal)
"""
TREE = TRUNK + "".join(BRANCH.format(job=job) for job in ("headline", "notify", "thumbnail"))


def test_the_upload_is_one_trace_through_the_services_and_the_workers(addresses, tmp_path):
    demo = run_demo(tmp_path, "image-upload", "--endpoint", addresses.endpoint)

    assert_passed(demo)
    spans = read_trace(addresses, trace_id_in(demo))
    assert list(outline(spans)) == TREE.splitlines()
    assert len(spans) == len(TREE.splitlines())
    assert {span.status for span in spans} == {"unset"}
    assert "sunset.jpg" not in repr(spans)
    by_name = {span.name: span for span in spans}
    for wait in (span for span in spans if span.name.startswith("wait ")):
        send, process = (by_name[wait.name.replace("wait", verb)] for verb in ("send", "process"))
        assert send.start_time_us <= wait.start_time_us < wait.end_time_us <= process.start_time_us


def test_a_picture_of_your_own_is_used_and_the_server_is_left_as_it_was(addresses, tmp_path):
    Image.new("RGB", (300, 600), "green").save(tmp_path / "-my cat.png")
    # Nothing in the user's directory may be mistaken for the example.
    (tmp_path / "examples.py").write_text("raise SystemExit('the wrong examples')")

    demo = run_demo(tmp_path, "--endpoint", addresses.endpoint, "--image=-my cat.png")

    assert_passed(demo)
    assert "128x256" in demo.stdout
    assert "portrait, 100% green" in demo.stdout
    with Postroom(addresses.endpoint) as postroom:
        assert (postroom.queues(), postroom.topics()) == ([], [])


def test_a_file_that_is_no_picture_gets_one_line(addresses, tmp_path):
    (tmp_path / "notes.jpg").write_text("hello")
    demo = run_demo(tmp_path, "--endpoint", addresses.endpoint, "--image", "notes.jpg")
    [line] = demo.stderr.splitlines()
    assert line.startswith("Cannot upload 'notes.jpg': it is not a picture")
    assert (demo.returncode, demo.stdout) == (1, "")


def test_an_endpoint_with_no_server_gets_one_line(tmp_path):
    demo = run_demo(tmp_path, "--endpoint", f"http://127.0.0.1:{free_block('127.0.0.1')}")
    [line] = demo.stderr.splitlines()
    assert "does not answer" in line
    assert demo.returncode == 1


def test_the_command_line_loads_nothing_heavy_until_a_command_runs():
    script = "import sys, postroom_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"grpc", "PIL", "starlette", "uvicorn"} & set(loaded)
