"""Every scenario, sampled and not, and on both databases."""

import re
from contextlib import ExitStack

import pytest

from console_service.why.sentences import Say
from delivery_service.functions import triggers
from postroom.service.operation import Operation
from tests.harness.observed import observed_server
from tests.system.why.scenarios import (
    SCENARIOS,
    a_trigger_discards_one_message_and_its_function_raises_on_another,
)

WAYS = {"sampled": "sqlite", "unsampled": "sqlite", "unsampled-on-postgres": "postgres"}
# The lines that each scenario was told, by scenario and way.
told = {}


def matches(expected, line):
    return re.fullmatch(re.escape(expected).replace(r"\*", ".*"), line)


class Expect:
    """Checks the whole story of a message, or with no lines to compare just gives it."""

    def __init__(self, server, is_sampled):
        self.is_sampled = is_sampled
        self.lines = []
        self._server = server

    def __call__(self, message_id, *expected, settle=True):
        story = self._server.get(f"/api/why/{message_id}", settle=settle)
        lines = ["  " * step["depth"] + step["text"] for step in story["steps"]]
        self.lines += lines
        assert bool(story["trace_ids"]) == self.is_sampled
        if expected:
            same = len(lines) == len(expected) and all(map(matches, expected, lines))
            assert same, "\n".join(["Told:", *lines, "Expected:", *expected])
        return lines


@pytest.fixture(scope="module")
def play(request, tmp_path_factory):
    servers = {}

    def play(scenario, way):
        engine = WAYS[way]
        if engine not in servers:
            url = (
                request.getfixturevalue("postgres").migrated_url() if engine == "postgres" else None
            )
            folder = tmp_path_factory.mktemp("stories")
            servers[engine] = running.enter_context(observed_server(folder, database=url))
        server = servers[engine]
        server.reset()
        server.begin_trace(sampled=way == "sampled")
        expect = Expect(server, way == "sampled")
        scenario(server, expect)
        told[scenario, way] = expect.lines

    with ExitStack() as running:
        yield play


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda each: each.__name__)
def test_the_story_is_told_in_full(play, scenario, way):
    play(scenario, way)


@pytest.mark.parametrize("skew", [-30, 30])
def test_a_triggers_reports_keep_their_places_when_its_clock_differs(play, monkeypatch, skew):
    class Skewed(Operation):
        now = property(lambda self: self.runtime.clock.now() + skew)

    monkeypatch.setattr(triggers, "Operation", Skewed)
    play(a_trigger_discards_one_message_and_its_function_raises_on_another, "unsampled")


def test_every_sentence_is_caused_by_some_scenario(play):
    lines = set()
    for scenario in SCENARIOS:
        for way in ("sampled", "unsampled"):
            if (scenario, way) not in told:
                play(scenario, way)
            lines.update(line.strip() for line in told[scenario, way])
    patterns = {say: re.sub(r"{\w+}", "*", say.wording) for say in Say}
    said = set()
    for line in lines:
        # No sentence can be counted as said because it looks like another.
        (say,) = (say for say, pattern in patterns.items() if matches(pattern, line))
        said.add(say)
    assert said == set(Say)
