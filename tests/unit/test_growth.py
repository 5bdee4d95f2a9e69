"""Judging looks only at what a change can affect, and still finds all that a look at everything finds."""

import json
import random
import sys
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from conformance.invariants import NO_COLLISIONS, SINGLE_OWNER, STATUS_TRUTH, UPGRADE_LIMITS
from conformance.invariants.history import History
from conformance.reporting.lanes import chart_of, read_timeline
from conformance.reporting.results import Result
from conformance.runner.further_results import judge_invariants
from conformance.targets.nvidia.compute_domains import DOMAIN_LABEL
from conformance.targets.nvidia.nodes import module_of
from tests import whole_state
from tests.large_cluster import LargeCluster
from tests.records import changed, container, driver_resource, stored
from tests.unit.test_invariants import DRIVER, claim, daemon_set, node, running

NODES, SEEDS = ("a", "b", "c"), range(40)
STAGES = ("upgrade-done", "upgrade-required", "drain-required", "pod-restart-required")


def random_node(pick):
    labels = {"pool": pick("xy"), "nvidia.com/gpu.deploy.driver": pick(["true", "true", "false"])}
    made = node(
        pick(NODES), pick(STAGES), pick([False, False, True]), **labels, **pick([{}, {whole_state.OWNER: "one"}])
    )
    made["metadata"]["labels"] |= pick([{}] * 5 + [{"feature.node.kubernetes.io/pci-10de.present": "false"}])
    made["spec"]["taints"] = pick([[], [], [{"key": "maintenance"}]])
    return made


def random_pod(pick):
    containers = [{"name": name, "ports": [{"containerPort": pick([1, 2, 3])}]} for name in pick(["m", "mn"])]
    spec = {"nodeName": pick(NODES), "hostNetwork": pick([False, True])}
    made = running(f"pod-{pick('1234')}", *containers, labels=pick([{}, DRIVER, DRIVER]), **spec)
    statuses = [container(ready=pick([True, True, False]), exit_code=pick([None, None, 1]))]
    return made | {"status": {"phase": pick(["Running"] * 4 + ["Failed"]), "containerStatuses": statuses}}


def random_workload(pick):
    labels = pick([{}, DRIVER, DRIVER]) | pick([{}, {DOMAIN_LABEL: pick("12")}]) | {"team": pick("xy")}
    selector, owner = pick([None, None, {"team": "x"}]), pick(["", "one", "two"])
    made = daemon_set(
        pick("pqr"), labels, selector, owner, pick([0, 1]), pick([0, 1]), pick([{}, {"pool": pick("xy")}])
    )
    return made | {"kind": pick(["DaemonSet"] * 4 + ["Deployment"])}


def random_resource(pick):
    status = driver_resource(*pick([("ready",), ("ready",), ("ready", "no"), ("notReady", "no")]))["status"]
    spec = {"upgradePolicy": {"maxParallelUpgrades": pick([0, 1, 2])}}
    return stored(pick(["ClusterPolicy", "NVIDIADriver", "GPUCluster"]), pick(["one", "two"]), spec=spec, status=status)


def random_claim(pick):
    return claim(pick("uvw"), pick(["gpu-0", "gpu-1"]), adminAccess=pick([False, False, True]))


def random_entries(seed):
    pick = random.Random(seed).choice
    for moment in range(400):
        if not (
            make := pick([random_node, random_node, random_pod, random_workload, random_resource, random_claim, None])
        ):
            value = {"loaded": pick([False, True]), "in_use": pick([False, True])}
            yield {"time": moment, "at": moment, "type": "observation", "name": module_of(pick(NODES)), "value": value}
            continue
        made = make(pick)
        made["metadata"] |= pick([{}] * 7 + [{"deletionTimestamp": "now"}])
        made["metadata"] |= pick([{}] * 7 + [{"namespace": "another"}]) if "namespace" in made["metadata"] else {}
        yield changed(made, moment, pick(["MODIFIED"] * 4 + ["ADDED", "DELETED"]))


def suspects(entries):
    history = History(entries)
    invariants = STATUS_TRUTH, SINGLE_OWNER, NO_COLLISIONS, UPGRADE_LIMITS
    return [
        (found.name, found.subject, found.span) for invariant in invariants for found in invariant.suspects(history)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_it_finds_what_a_look_at_everything_finds(seed):
    entries = list(random_entries(seed))
    assert Counter(suspects(entries)) == Counter(whole_state.suspects(entries))


def test_the_random_timelines_have_every_sort_of_offence():
    names = " ".join({name for seed in SEEDS[:5] for name, *_ in suspects(list(random_entries(seed)))})
    sorts = "despite unready outdated during-upgrade policy-ready-without-module driver-ready-without-module selector- "
    sorts += "driver-daemonsets driver-pods compute-domain-daemons gpu port-m-n max-parallel max-unavailable in-use"
    assert [sort for sort in sorts.split() if sort not in names] == []


def calls_to_judge(nodes):
    entries, calls = list(LargeCluster(nodes).entries()), Counter()
    sys.setprofile(lambda _, event, __: calls.update([event]))
    try:
        results = judge_invariants(entries, Result("large", "required", "passed"))
        chart_of(entries)
    finally:
        sys.setprofile(None)
    assert {result.verdict for result in results} == {"passed"}
    return calls.total()


def test_four_times_the_nodes_take_four_times_the_calls():
    assert calls_to_judge(12) < 4.2 * calls_to_judge(3)


KEYS = st.sampled_from(["object", "spec", "status", "metadata"])
TEXTS = st.text(st.characters(), max_size=3) | st.just('}, "status": {, "spec": {')
VALUES = st.recursive(TEXTS | st.integers() | st.none(), lambda inner: st.dictionaries(KEYS, inner) | st.lists(inner))


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=3))
@example([{"object": {"kind": "Pod", "spec": {"a": "\ud800"}, "status": {}}}] * 2)
@example([{"object": {"metadata": {"a": 1, "spec": {}, "status": {}}, "spec": 1}}])
@example([{"object": {"a": 1, "spec": {}, "status": {"a": 1, "status": {}}}}])
def test_a_timeline_reads_as_plain_json_would(tmp_path_factory, entries):
    file = tmp_path_factory.getbasetemp() / "any-timeline.jsonl"
    file.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    assert read_timeline(file) == entries
