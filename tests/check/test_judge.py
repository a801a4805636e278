"""Each rule on a history small enough to read, and on its nearest innocent twin."""

import pytest

from postroom_cli.check.history import Fate, History, Receive, Seen, Value
from postroom_cli.check.judge import RULES, judge

LOST, NEVER_SENT, TWICE, BACK, OVERLAP, DISORDER = RULES
A, FIRST, SECOND, THIRD = Value("queue", 0, 0), *(Value("queue.fifo", 0, n) for n in range(3))
OK = Fate.ACKNOWLEDGED


def got(began, ended, *values, count=1, copy=""):
    return Receive(began, ended, [Seen(value, f"{value}{copy}", count) for value in values])


def history(fates, *receives, began=None, acknowledged=None):
    return History(10, fates, 1, 1, list(receives), began or {}, acknowledged or {})


IN_A_GROUP = {FIRST: OK, SECOND: OK, THIRD: OK}
CASES = {
    "lost": (history({A: OK}), {LOST: [A]}),
    "a timed-out send may vanish": (history({A: Fate.UNKNOWN}), {}),
    "a timed-out send may appear": (history({A: Fate.UNKNOWN}, got(0, 1, A)), {}),
    "refused": (history({A: Fate.REFUSED}, got(0, 1, A)), {NEVER_SENT: [A]}),
    "from nowhere": (history({}, got(0, 1, A)), {NEVER_SENT: [A]}),
    "two ids": (history({A: OK}, got(0, 1, A), got(2, 3, A, copy="b")), {TWICE: [A]}),
    "back": (
        history({A: OK}, got(0, 1, A), got(20, 21, A, count=2), acknowledged={A: 19}),
        {BACK: [A]},
    ),
    "a receive may race a delete": (
        history({A: OK}, got(0, 1, A), got(20, 21, A, count=2), acknowledged={A: 20.5}),
        {},
    ),
    "too soon": (history({A: OK}, got(0, 1, A), got(8, 9, A, count=2)), {OVERLAP: [A]}),
    "a slow reply may hide an early lease": (
        history({A: OK}, got(0, 9, A), got(9, 10, A, count=2)),
        {},
    ),
    "a lease forgotten": (history({A: OK}, got(0, 1, A), got(20, 21, A)), {OVERLAP: [A]}),
    "in order": (
        history(IN_A_GROUP, got(0, 1, FIRST, SECOND), got(2, 3, THIRD), began={SECOND: 2.5}),
        {},
    ),
    "behind one in flight": (
        history(IN_A_GROUP, got(0, 1, FIRST, SECOND), got(2, 3, THIRD), began={SECOND: 4}),
        {DISORDER: [THIRD]},
    ),
    "swapped": (history(IN_A_GROUP, got(0, 1, FIRST, THIRD, SECOND)), {DISORDER: [SECOND, THIRD]}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_judge_names_the_messages_at_fault_and_no_others(case):
    recorded, violations = CASES[case]
    verdict = judge(recorded)
    assert (verdict.violations, verdict.word) == (violations, "invalid" if violations else "valid")


@pytest.mark.parametrize(("acknowledged", "word"), [(80, "valid"), (79, "unknown")])
def test_a_run_with_too_few_sends_acknowledged_proves_nothing(acknowledged, word):
    assert judge(History(10, sends_tried=100, sends_acknowledged=acknowledged)).word == word
