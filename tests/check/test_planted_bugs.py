import pytest

from tests.check.support import check


@pytest.mark.parametrize(
    ("bug", "faults", "rule"),
    [
        ("early-ack", 2, "acknowledged and then lost"),
        ("short-lease", 0, "held by two consumers at once"),
        ("skip-the-head", 0, "received out of its FIFO group's order"),
    ],
)
def test_the_checker_catches_a_planted_bug(bug, faults, rule):
    status, result = check("--plant", bug, "--seed", 51, "--messages", 4000, "--faults", faults)
    assert (status, result["verdict"]) == (1, "invalid")
    assert result["violations"][rule]
