"""On an existing cluster, a broken watch leaves the verdict as it was, or inconclusive."""

import os
import random
import re
import threading
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from conformance.errors import Inconclusive, Violation
from conformance.invariants.history import History
from conformance.kube.api import DAEMON_SET, NODE, POD
from conformance.redaction import Redactor
from conformance.timeline import reflector
from conformance.timeline.checks import Check, Finding
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.panics import Panics
from conformance.timeline.recorder import Recorder
from conformance.timeline.timeline import Timeline
from tests.api_front import in_turn, managed, trouble
from tests.api_server import END, EXPIRE, RESET, STALL, Refusal, serving
from tests.records import pod, stored
from tests.shapes import metrics, node, operated
from tests.support import command, results_in, wait_until

A, B = stored("Node", "a"), stored("Node", "b")
WATCH = "nodes?watch"


def nodes_are(*names):
    def look(state):
        seen = tuple(found["metadata"]["name"] for found in state.all(NODE))
        return Finding(seen == names, str(seen))

    return Check(f"the nodes are {names}", look)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(reflector, "_REPLAY_SECONDS", 0.5)
    with serving(A) as server:
        api = managed(server, tmp_path, monkeypatch)
        recorder = Recorder(api, Redactor())
        recorder.watch([NODE, POD])
        cluster = SimpleNamespace(server=server, api=api, recorder=recorder, skipped=0)
        now = recorder.now
        recorder.now = lambda: now() + cluster.skipped  # so that a long outage takes no time
        cluster.timeline = lambda: closing(Timeline(recorder, tmp_path / "timeline.jsonl", Deadlines()))
        yield cluster
        recorder.stop()


def cut_off(server, then=None):
    """End the watch of nodes, and hold up the next until the returned function is called."""
    asked, released, fault = threading.Event(), threading.Event(), in_turn(then)

    def front(request):
        if WATCH not in request.path:
            return None
        asked.set()
        released.wait()
        return fault(request)

    server.front = front
    server.break_streams(END, WATCH)
    assert asked.wait(30)
    return released.set


@pytest.mark.parametrize("how", [END, RESET])
def test_a_watch_that_resumes_loses_nothing(cluster, monkeypatch, how):
    monkeypatch.setattr(reflector, "_LATE_SECONDS", 60)
    cluster.server.front = in_turn(Refusal(429, "0"), containing=WATCH)
    with cluster.timeline() as timeline, pytest.raises(Violation), timeline.throughout(nodes_are("a")):
        with cluster.server.changed:
            cluster.server.break_streams(how, WATCH)
            cluster.server.change("ADDED", B)
            cluster.server.change("DELETED", B)
        wait_until(lambda: len(cluster.recorder.entries) >= 4, 30)


def test_an_outage_in_which_nothing_happens_costs_no_verdict(cluster):
    with cluster.timeline() as timeline, timeline.throughout(nodes_are("a")):
        release = cut_off(cluster.server)
        cluster.skipped = 10
        release()
    assert "gap" not in {entry["type"] for entry in timeline.entries}


def test_what_came_and_went_before_a_410_does_not_pass_unseen(cluster):
    with (
        cluster.timeline() as timeline,
        pytest.raises(Inconclusive, match=r"gap.*too old"),
        timeline.throughout(nodes_are("a")),
    ):
        release = cut_off(cluster.server, then=EXPIRE)
        cluster.server.change("ADDED", B)
        cluster.server.change("DELETED", B)
        release()
    assert "gap" in History(timeline.entries).flaw


@pytest.mark.parametrize("answer", [EXPIRE, Refusal(410)])
def test_after_a_410_the_next_scenario_has_a_whole_record(cluster, answer):
    cluster.recorder.catch_up()
    release = cut_off(cluster.server, then=answer)
    cluster.server.change("DELETED", A)
    cluster.server.change("ADDED", B)
    release()
    with cluster.timeline() as timeline:
        timeline.holds_now(nodes_are("b"))
        cluster.server.change("ADDED", A)
        timeline.holds_now(nodes_are("a", "b"))
    assert "gap" not in {entry["type"] for entry in timeline.entries}


def test_stale_objects_beside_fresh_ones_fail_no_sound_target(cluster):
    on_nodes = Check("a pod has its node", lambda state: Finding(len(state.all(POD)) < len(state.all(NODE)), "no"))
    with cluster.timeline() as timeline, pytest.raises(Inconclusive, match="gap"), timeline.throughout(on_nodes):
        release = cut_off(cluster.server)
        cluster.skipped = 10
        cluster.server.change("ADDED", B)
        cluster.server.change("ADDED", pod("on-b"))
        wait_until(lambda: cluster.recorder.entries[-1].get("object", {}).get("kind") == "Pod", 30)
        release()


def test_late_events_leave_a_gap_from_when_the_watch_broke(cluster):
    with cluster.timeline() as timeline, pytest.raises(Inconclusive, match="gap"):
        release, broken_at = cut_off(cluster.server), cluster.recorder.now()
        cluster.server.change("ADDED", B)
        cluster.skipped = 10
        release()
        timeline.holds_now(nodes_are("a", "b"))
    (gap,) = (entry for entry in timeline.entries if entry["type"] == "gap")
    assert gap["since"] <= round(broken_at, 3) < gap["time"]


def test_a_deletion_does_not_pass_unseen_by_a_silent_watch(cluster, monkeypatch):
    with cluster.timeline() as timeline, pytest.raises(Inconclusive, match="fell behind"):
        monkeypatch.setattr(reflector, "_PATIENCE_SECONDS", 0.1)
        cluster.server.break_streams(STALL, WATCH)
        cluster.server.change("DELETED", A)
        timeline.holds_now(nodes_are("a"))
    assert "gap" in History(timeline.entries).flaw


def test_a_watch_that_outstays_its_time_in_silence_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(reflector, "_WATCH_SECONDS", 1)
    monkeypatch.setattr("conformance.kube.api._GRACE_SECONDS", -0.8)
    with serving(A) as server:
        recorder = Recorder(managed(server, tmp_path, monkeypatch), Redactor())
        recorder.watch([NODE])
        wait_until(lambda: len(server.requests) > 2, 30)
        recorder.stop()
    assert all("timeoutSeconds=1" in path for path, _ in server.requests[1:])


def test_a_quiet_watch_without_bookmarks_moves_on_before_its_version_expires(cluster):
    def versions():
        return [re.search(r"resourceVersion=(\d+)", path)[1] for path, _ in cluster.server.requests if WATCH in path]

    cluster.server.change("ADDED", pod("of-another-kind"))
    for watches in (2, 3):
        cluster.recorder.present()
        cluster.skipped += 50
        cluster.server.break_streams(END, WATCH)
        wait_until(lambda watches=watches: len(versions()) == watches, 30)
    assert versions()[-1] == str(cluster.server.version) != versions()[0]


def test_a_watch_that_is_forbidden_gives_its_reason(cluster):
    cluster.server.front = lambda request: Refusal(403) if "daemonsets?watch" in request.path else None
    cluster.recorder.watch([DAEMON_SET])
    with pytest.raises(Inconclusive, match="gave 403"), cluster.timeline():
        pass


def test_a_panic_while_its_log_is_cut_off_counts(cluster):
    for found in operated(node()):
        cluster.server.change("ADDED", found)
    cluster.recorder.catch_up()
    panics = Panics(cluster.api, cluster.recorder, since=cluster.recorder.now())
    panics.start()
    assert panics.unread() == []
    cluster.server.log = lambda pod, query: (200, "" if "follow" in query else "panic: meanwhile\n")
    wait_until(lambda: any("/log" in request.path for request in list(cluster.server.streams)), 30)
    cluster.server.break_streams(END, "/log")
    wait_until(lambda: any(log.problem for log in panics._logs.values()), 30)
    wait_until(lambda: not panics.unread(), 30)
    assert [entry["line"] for entry in cluster.recorder.entries if entry["type"] == "panic"] == ["panic: meanwhile"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_a_passing_offence_is_seen_or_leaves_a_gap_whatever_breaks(cluster, seed):
    dice, server, verdict = random.Random(seed), cluster.server, "inconclusive"
    offence_at = dice.randrange(10) if seed % 2 else None
    trouble(server, seed)
    with suppress(Inconclusive), cluster.timeline() as timeline:
        try:
            with timeline.throughout(nodes_are("a")):
                for step in range(10):
                    with server.changed:
                        if step == offence_at or dice.random() < 0.2:
                            server.break_streams(dice.choice([END, END, RESET, RESET, EXPIRE]), WATCH)
                        for change, found in [("ADDED", B), ("DELETED", B)] * (step == offence_at) + [("MODIFIED", A)]:
                            server.change(change, found)
                    cluster.api.get(NODE)
            verdict = "passed"
        except Violation:
            verdict = "failed"
    assert verdict in ("inconclusive", "passed" if offence_at is None else "failed")


@pytest.mark.parametrize(
    ("seed", "is_sound"),
    [(1, True), pytest.param(3, True, marks=pytest.mark.slow), pytest.param(2, False, marks=pytest.mark.slow)],
)
def test_the_verdicts_of_a_troubled_run_are_right_or_inconclusive(tmp_path, seed, is_sound):
    with serving(*operated(node(unschedulable=not is_sound))) as server:
        server.proxy = lambda pod, query: (200, metrics(8 if is_sound else 7))
        server.log = lambda pod, query: (200, "" if is_sound else "Observed a panic\n")
        faults = trouble(server, seed)
        where = ["--provider=existing", "--context=test", "--deadline=reaction=0.3", f"--out={tmp_path / 'out'}"]
        done = command("run", *where, env=os.environ | {"KUBECONFIG": str(server.kubeconfig(tmp_path))})
    results = results_in(tmp_path / "out") | results_in(tmp_path / "out", invariants=True)
    decided = {case: result["verdict"] for case, result in results.items() if result["verdict"] in ("passed", "failed")}
    broken = () if is_sound else ("health-ready", "health-metrics", "invariant/no-panic")
    assert decided == {case: "failed" if case.startswith(broken) else "passed" for case in decided}, done
    assert len(faults) > 10
    assert any(case.startswith("health-") for case in decided), done
