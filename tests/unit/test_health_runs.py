"""Whole runs of `--provider existing`, against an API server that only lists."""

import json
import os

import pytest

from conformance.reporting.lanes import read_timeline
from tests.api_server import serving
from tests.records import container
from tests.shapes import channel, domains_only, dra, litter, metrics, node, operated, resource_slice, taint, whole
from tests.support import command, results_in, verdicts_in

HEALTH = ("health-ready", "health-selectors", "health-ports", "health-metrics")
PANIC = 'Observed a panic {"controller": "policy"}\n'
REFUSAL = 'User "system:serviceaccount:gpu-operator:agent" cannot get resource "nodes"\n'


@pytest.fixture
def run(tmp_path):
    def run(server, *arguments):
        where = ["--provider=existing", "--context=test", "--deadline=reaction=0.3", f"--out={tmp_path / 'out'}"]
        done = command("run", *where, *arguments, env=os.environ | {"KUBECONFIG": str(server.kubeconfig(tmp_path))})
        done.out = tmp_path / "out"
        return done

    return run


def entries(done, case, entry_type):
    timeline = read_timeline(done.out / f"scenarios/{case}/timeline.jsonl")
    return [entry for entry in timeline if entry["type"] == entry_type]


def test_litter_and_old_panics_offend_nothing(run):
    objects = operated(node(), node({}, name="gpu-2", taints=[taint()]), hosts=["gpu-1"])
    objects[-1]["status"]["containerStatuses"][0]["lastState"] = container(run="earlier", exit_code=2)["state"]

    def log(pod, query):
        is_foreign = not pod.startswith(("gpu-operator-control", "nvidia-"))
        return 200, PANIC + REFUSAL if is_foreign or "sinceSeconds" not in query else ""

    with serving(*objects, *litter()) as server:
        server.log, server.proxy = log, lambda pod, query: (200, metrics(8))
        done = run(server, "--deadline=reaction=2.5")  # longer than the invariants let a collision last
    assert (done.returncode, verdicts_in(done.out)) == (0, dict.fromkeys(HEALTH, "passed")), done
    assert {found["verdict"] for found in results_in(done.out, invariants=True).values()} == {
        "passed",
        "not-applicable",
    }
    assert "gpu-2 is not judged, because" in done.stderr


@pytest.mark.slow
def test_a_panic_during_the_run_counts(run):
    with serving(*operated(node())) as server:
        server.log = lambda pod, query: (200, PANIC)
        done = run(server, "health-ready")
    assert results_in(done.out, invariants=True)["invariant/no-panic/gpu-operator-policy"]["verdict"] == "failed"


def test_logs_and_pods_out_of_reach_give_no_verdict(run):
    with serving(*operated(node())) as server:
        server.log = lambda pod, query: (403, json.dumps({"message": "no logs for you"}))
        server.proxy = lambda pod, query: (503, json.dumps({"message": "dial tcp: i/o timeout"}))
        done = run(server)
    assert verdicts_in(done.out) == dict.fromkeys(HEALTH, "passed") | {"health-metrics": "inconclusive"}, done
    assert results_in(done.out, invariants=True)["invariant/no-panic"]["verdict"] == "inconclusive"
    assert (done.returncode, sum("/proxy/" in path for path, _ in server.requests)) == (3, 2)
    for case in HEALTH:
        assert {(entry["what"], "no logs for you" in entry["reason"]) for entry in entries(done, case, "unread")} == {
            ("logs", True)
        }


@pytest.mark.parametrize(
    ("version", "objects"),
    [
        ("v1beta1", dra(resource_slice(whole(2), version="v1beta1"))),
        pytest.param("v1beta2", dra(resource_slice(whole(2), version="v1beta2")), marks=pytest.mark.slow),
        ("v1", domains_only(channel())),
    ],
)
def test_the_dra_driver_is_found(run, version, objects):
    with serving(*objects) as server:
        server.dra_version = version
        done = run(server, "health-ready")
    assert (done.returncode, verdicts_in(done.out)) == (0, {"health-ready": "passed"}), done


def test_expectations_come_from_flags_and_files_and_a_named_node_may_be_drained(run, tmp_path):
    (tmp_path / "site.yaml").write_text("expect-gpus: 24\nnode: gpu-1\nprofile: deployment\n")
    with serving(*operated(node(unschedulable=True), node(name="gpu-2", unschedulable=True))) as server:
        done = run(server, f"--config={tmp_path / 'site.yaml'}", "--expect-nodes=3")
    assert results_in(done.out)["health-ready"]["message"].endswith(
        "Seen: gpu-2 is cordoned; the cluster has 2 GPU nodes, and --expect-nodes is 3; "
        "the cluster has 16 GPUs, and --expect-gpus is 24"
    )


@pytest.mark.parametrize(
    "flags",
    [["--expect-gpus=0"], ["--expect-gpus=8.0"], ["--expect-nodes=-1"], ["--expect-gpus=1", "--expect-nodes=2"]],
)
def test_a_bad_expectation_is_refused_before_any_request(run, flags):
    with serving() as server:
        done = run(server, *flags)
    assert (done.returncode, done.stderr.count("\n"), "--expect-" in done.stderr, server.requests) == (2, 1, True, [])
