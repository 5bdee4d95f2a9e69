import json
import threading

import pytest

from conformance.clusters.cluster import OwnCluster
from conformance.errors import Inconclusive, Violation
from conformance.faults import Fault
from conformance.kube.api import NODE
from conformance.redaction import Redactor
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.recorder import Recorder
from conformance.timeline.timeline import Timeline
from tests.records import stored

BRIEF = 0.05


@pytest.fixture
def recorder():
    return Recorder(api=None, redactor=Redactor())


@pytest.fixture
def paint(recorder):
    def paint(colour, node="a"):
        recorder.add("object", change="MODIFIED", object=stored("Node", node, labels={"colour": colour}))

    paint("red")
    return paint


@pytest.fixture
def timeline(recorder, paint, tmp_path):
    timeline = Timeline(recorder, tmp_path / "timeline.jsonl", Deadlines(quiet=BRIEF, rollout=3))
    yield timeline
    timeline.close()


def coloured(colour):
    def look(state):
        actual = state.find(NODE, "", "a")["metadata"]["labels"]["colour"]
        return Finding(actual == colour, f"it is {actual}")

    return Check(f"it is {colour}", look)


def other_node(state):
    return {"node b": state.find(NODE, "", "b")}


def test_a_failure_says_what_was_expected_and_seen(timeline):
    with pytest.raises(Violation, match="Expected within 0 s: it is green\nSeen: it is red"):
        timeline.eventually(coloured("green"), BRIEF)


def test_eventually_wakes_on_an_event(timeline, paint, recorder):
    threading.Timer(BRIEF, paint, ["green"]).start()
    started = recorder.now()
    timeline.eventually(coloured("green"), 60)
    assert recorder.now() - started < 30


def test_a_wait_ends_once_it_cannot_succeed(timeline):
    with pytest.raises(Violation, match="Seen after 0 s"):
        timeline.eventually(coloured("green"), 60, unless=coloured("red"))


def test_missing_evidence_is_not_the_targets_fault(timeline):
    with pytest.raises(Inconclusive):
        timeline.given(coloured("green"), BRIEF)


def test_throughout_catches_a_blip_between_two_looks(timeline, paint):
    with pytest.raises(Violation, match="Seen: it is blue"), timeline.throughout(coloured("red")):
        paint("blue")
        paint("red")


def test_what_came_before_a_window_is_not_judged(timeline, paint):
    paint("blue")
    paint("red")
    timeline.consistently(coloured("red"), BRIEF)
    assert coloured("red").look(timeline.state).holds


def test_a_gap_in_the_record_is_never_a_pass(timeline, recorder):
    with pytest.raises(Inconclusive, match="gap"), timeline.throughout(coloured("red")):
        recorder.add("gap", reason="the watch ended")


def test_a_reaction_that_an_input_may_have_prompted_is_inconclusive(timeline, paint):
    quiet = timeline.until_quiet(other_node)
    paint("grey", node="b")
    paint("green")
    with pytest.raises(Inconclusive, match="node b changed first"):
        timeline.eventually(coloured("green"), unprompted_since=quiet)


def test_inputs_may_change_after_the_reaction(timeline, paint):
    quiet = timeline.until_quiet(other_node)
    paint("green")
    paint("grey", node="b")
    timeline.eventually(coloured("green"), unprompted_since=quiet)
    assert other_node(timeline.state) != other_node(quiet.state)


def test_readings_are_saved_in_order_and_masked(timeline, recorder, tmp_path):
    source = Source("page", lambda state: "password=hunter2")
    timeline.eventually(Check("it answers", lambda state: Finding("page" in state.observations, ""), (source,)))
    _ = timeline.state
    saved = [json.loads(line) for line in (tmp_path / "timeline.jsonl").read_text().splitlines()]
    assert [entry["type"] for entry in saved] == ["start", "object", "step", "observation"]
    assert (saved[0]["format"], saved[-1]["value"]) == (1, "password=[redacted]")


def test_checks_combine_and_report_only_the_deciding_part(timeline):
    always = Check("always", lambda state: Finding(True, "fine"))
    assert (always & coloured("green")).look(timeline.state) == Finding(False, "it is red")
    assert (always | coloured("green")).look(timeline.state) == Finding(True, "fine")
    assert (~coloured("green")).look(timeline.state).holds
    with pytest.raises(TypeError):
        bool(always)


class Repaint(Fault):
    def __init__(self, timeline, paint, works=True):
        super().__init__(OwnCluster(), timeline, "repainted")
        self.paint, self.works = paint, works

    def apply(self):
        self.paint("blue" if self.works else "grey")
        return coloured("blue")

    def revert(self):
        self.paint("red")


def test_evidence_is_taken_before_the_fault_heals(timeline, paint):
    seen = []
    timeline.before_failing = lambda: seen.append(coloured("red").look(timeline.state).seen)
    with pytest.raises(Violation), Repaint(timeline, paint):
        timeline.eventually(coloured("green"), BRIEF)
    assert seen == ["it is blue"]
    assert coloured("red").look(timeline.state).holds


def test_a_fault_without_effect_is_inconclusive_and_reverted(timeline, paint):
    timeline.deadlines = Deadlines(rollout=BRIEF)
    with pytest.raises(Inconclusive, match="it is grey"), Repaint(timeline, paint, works=False):
        pytest.fail("the block ran")
    assert coloured("red").look(timeline.state).holds


def test_a_slow_target_gets_its_reaction_time(timeline, paint):
    def reaction_time(_):
        paint("green")  # only once the deadline has passed
        return 5

    timeline.reaction_time = reaction_time
    assert not timeline.reaches(coloured("green"), BRIEF)
    timeline.eventually(coloured("green"), BRIEF)


def test_a_slow_target_fails_after_its_reaction_time(timeline, recorder):
    timeline.reaction_time, started = lambda _: 0.6, recorder.now()
    with pytest.raises(Violation, match="Expected within 1 s"):
        timeline.eventually(coloured("green"), BRIEF)
    assert recorder.now() - started >= 0.6
