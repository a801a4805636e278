import pytest

from tests.check.support import check


@pytest.mark.timeout(300)
def test_a_short_run_with_every_kind_of_fault_is_valid():
    status, result = check("--seed", 1, "--messages", 5000)
    assert (status, result["verdict"], result["messages"]) == (0, "valid", 5000)
    assert {name.split()[0] for name in result["faults"]} >= {"kill", "freeze", "cut"}
    assert result["share_acknowledged"] < 1, "no fault ever met a send"
