import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
POSTROOM = Path(sys.executable).with_name("postroom")


def run_demo(folder, *arguments, program=POSTROOM):
    """Run the command in `folder`, which also takes its temporary files."""
    return subprocess.run(
        [program, "demo", *arguments],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder), "COLUMNS": "120"},
        capture_output=True,
        text=True,
        timeout=100,
    )


def assert_passed(demo):
    assert (demo.returncode, demo.stderr) == (0, ""), demo.stdout + demo.stderr
    assert re.findall(r"^  ok +(\w+)", demo.stdout, re.M) == ["thumbnail", "headline", "notify"]
    assert len(re.findall(r"wait \w+-\w+ .* ░+$", demo.stdout, re.M)) == 3


def trace_id_in(demo):
    return re.search(r"^Trace (\w+)$", demo.stdout, re.M)[1]
