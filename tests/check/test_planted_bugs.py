"""The third bug, early-ack, is planted by the lab in docs/promises.md, which tests/docs follows."""

import pytest

from tests.check.support import check


@pytest.mark.parametrize(
    ("bug", "rule"),
    [
        ("short-lease", "held by two consumers at once"),
        ("skip-the-head", "received out of its FIFO group's order"),
    ],
)
def test_the_checker_catches_a_planted_bug(bug, rule):
    status, result = check("--plant", bug, "--seed", 51, "--messages", 4000, "--faults", 0)
    assert (status, result["verdict"]) == (1, "invalid")
    assert result["violations"][rule]
