from types import SimpleNamespace

import pytest

from conformance.invariants.history import History
from conformance.invariants.panics import NO_PANIC
from conformance.kube.api import Api
from conformance.redaction import Redactor
from conformance.runner import recorded_cluster as site
from conformance.targets.setups import CLUSTER_POLICY
from conformance.timeline import panics
from tests.api_server import serving
from tests.records import container
from tests.shapes import node, operated
from tests.support import wait_until

OLD, NEW = "panic: long ago", "panic: just now"


@pytest.fixture
def start(tmp_path, monkeypatch):
    sites = []

    def start(server, how):
        cluster = SimpleNamespace(api=Api(server.kubeconfig(tmp_path)), namespace="gpu-operator")
        monkeypatch.setattr(site, "attach", lambda shape, handle: cluster)
        kept = SimpleNamespace(setup=CLUSTER_POLICY, shape=None, handle=None, baseline=None)
        arguments = [kept] if how == "resumed" else [CLUSTER_POLICY, cluster]
        sites.append(getattr(site.RecordedCluster, how)(*arguments, Redactor()))
        return sites[-1]

    yield start
    for started in sites:
        started.recorder.stop()


def panics_of(started):
    return [entry["line"] for entry in started.recorder.entries if entry["type"] == "panic"]


@pytest.mark.parametrize(("how", "counted"), [("watching", [OLD, NEW]), ("resumed", [NEW]), ("adopting", [NEW])])
def test_earlier_panics_count_only_on_a_cluster_that_the_run_started(start, how, counted):
    with serving(*operated(node())) as server:
        server.log = lambda pod, query: (200, f"{NEW}\n" if "sinceSeconds" in query else f"{OLD}\n{NEW}\n")
        started = start(server, how)
        wait_until(lambda: NEW in panics_of(started), 10)
        assert (panics_of(started), started.panics.unread()) == (counted, [])


def test_a_crash_is_reported_with_the_function_that_it_came_from(start):
    trace = [NEW, "", "goroutine 7 [running]:", "runtime.gopanic(0x1)", "example.com/drain.(*List).Pods(...)"]
    with serving(*operated(node())) as server:
        server.log = lambda pod, query: (200, "\n".join([*trace, "\tfilters.go:53", "main.main()", ""]))
        entries = start(server, "watching").recorder.entries
        wait_until(lambda: any(entry["type"] == "panic-origin" for entry in entries), 10)
    (offence,) = NO_PANIC.offences(History([{"format": 1, "time": 0, "type": "start", "namespace": ""}, *entries]))
    assert offence.seen.endswith(f"{NEW}, in example.com/drain.(*List).Pods")


@pytest.mark.parametrize(("how", "unread"), [("watching", 1), ("adopting", 0)])
def test_the_log_of_a_crash_is_needed_unless_it_came_before_the_run(start, how, unread):
    objects = operated(node())
    objects[-1]["status"]["containerStatuses"][0]["lastState"] = container(run="earlier", exit_code=2)["state"]
    with serving(*objects) as server:
        server.log = lambda pod, query: (500, "no way") if "previous" in query else (200, "")
        assert len(start(server, how).panics.unread()) == unread


@pytest.mark.parametrize(("answer", "reason"), [(None, "no answer"), ((503, "no agent"), "no agent")])
def test_a_log_that_cannot_be_followed_is_unread(start, monkeypatch, answer, reason):
    monkeypatch.setattr(panics, "_ANSWER_SECONDS", 0.1)
    with serving(*operated(node())) as server:
        server.log = lambda pod, query: answer
        started = start(server, "adopting")
        wait_until(lambda: reason in str(started.panics.unread()), 10)
        assert [line.partition(":")[0] for line in started.panics.unread()] == ["gpu-operator-control"]
