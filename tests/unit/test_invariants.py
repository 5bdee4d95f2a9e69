"""Each invariant on timelines that break it, and on near misses."""

import random

import pytest

from conformance.invariants import INVARIANTS
from conformance.invariants.history import History
from conformance.reporting.waivers import read_waivers
from conformance.targets.nvidia.nodes import module_of
from tests.records import changed, container, driver_resource, pod, stored

NAMESPACE = "gpu-operator"
DRIVER = {"app.kubernetes.io/component": "nvidia-driver"}


def offences(*entries, end=100.0):
    history = History([{"time": 0.0, "type": "start"}, *entries, {"time": end, "type": "end"}])
    return {f"{each.name}/{found.name}": found for each in INVARIANTS for found in each.offences(history)}


def node(name="node", stage="upgrade-done", cordoned=False, **labels):
    labels |= {"feature.node.kubernetes.io/pci-10de.present": "true", "nvidia.com/gpu-driver-upgrade-state": stage}
    return stored("Node", name, labels=labels, spec={"unschedulable": cordoned}, status={})


def daemon_set(name="operand", labels=None, selector=None, owner="", ready=1, updated=1, nodes=None):
    labels = {"app": name, **(labels or {})}
    template = {"metadata": {"labels": labels}, "spec": {"nodeSelector": nodes or {}}}
    status = {"desiredNumberScheduled": 1, "numberReady": ready, "updatedNumberScheduled": updated}
    spec = {"selector": {"matchLabels": selector or {"app": name}}, "template": template}
    made = stored("DaemonSet", name, NAMESPACE, labels=labels, spec=spec, status=status)
    made["metadata"]["ownerReferences"] = [{"kind": "NVIDIADriver", "uid": owner}] if owner else []
    return made


def policy(generation=1, **upgrade_policy):
    parts = {"spec": {"driver": {"upgradePolicy": upgrade_policy}}, "status": driver_resource("ready")["status"]}
    return stored("ClusterPolicy", "cluster-policy", generation=generation, **parts)


def running(name, *containers, labels=None, run="first", **spec):
    made = pod(name, container(run=run))
    made["metadata"]["labels"] |= labels or {}
    made["spec"] |= {"containers": list(containers), **spec}
    return made


def module(at, loaded, in_use=False):
    value = {"loaded": loaded, "in_use": in_use}
    return {"time": 100.0, "at": at, "type": "observation", "name": module_of("node"), "value": value}


def fault(begin, end, *suspends):
    about = {"type": "fault", "title": "a fault"}
    return about | {"time": begin, "phase": "begin", "suspends": suspends}, about | {"time": end, "phase": "end"}


def request(at, forbidden=True, verb="get", resource="nodefeatures", account="gpu-operator:gfd"):
    fields = {"account": account, "pod": "asker", "verb": verb, "resource": resource, "forbidden": forbidden}
    return {"time": 100.0, "at": at, "type": "request", **fields}


def claim(name, device="gpu-0", **result):
    results = [{"driver": "gpu.nvidia.com", "pool": "node", "device": device, **result}]
    return stored("ResourceClaim", name, "default", status={"allocation": {"devices": {"results": results}}})


def recreated(*times):
    return [changed(daemon_set("driver-5c66bfb64"), at, "ADDED") for at in times]


def flipped(count):
    return [changed(daemon_set(labels={"flip": str(each % 2)}), 10.0 + each) for each in range(count)]


def listener(name, **environment):
    return {"name": name, "env": [{"name": key, "value": value} for key, value in environment.items()]}


def upgrading(*stages, **limits):
    idle = [changed(node(f"node{each}"), change="EXISTING") for each in range(3)]
    steps = [changed(node(f"node{each}", stage), 10.0 + at) for at, (each, stage) in enumerate(stages)]
    return [changed(policy(**limits)), *idle, *steps]


def event(reason, message, at=10):
    about = {"namespace": NAMESPACE, "uid": "operand", "fieldPath": "spec.containers{main}"}
    return changed(stored("Event", "e", NAMESPACE, reason=reason, message=message, involvedObject=about), at, "ADDED")


def ending(grace):
    made = running("operand")
    made["metadata"] |= {"deletionTimestamp": "2027-01-01T00:00:00Z", "deletionGracePeriodSeconds": grace}
    return changed(made, 9)


def deserted(**labels):
    workload = running("job", {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "1"}}})
    workload["metadata"]["namespace"] = "default"
    driver = running("driver", labels=DRIVER)
    return [*map(changed, [node(**labels), driver, workload]), changed(driver, 10, "DELETED")]


def waiting_for_pods(message):
    resource = driver_resource("notReady", message)
    resource["spec"] = {"upgradePolicy": {"autoUpgrade": False}}
    resource["status"]["conditions"][1]["reason"] = "DriverNotReady"
    return [changed(resource), changed(daemon_set(owner="default", updated=0))]


CORDONED = [changed(node(stage="drain-required", cordoned=True), change="EXISTING")]
STALE = changed(driver_resource("ready", "no Secret"), 10)
READY = changed(driver_resource("ready"))
OPERATOR = {"app": "gpu-operator"}
HOST_PORT = {"name": "web", "ports": [{"containerPort": 9400}]}
TWO_BEGIN = (0, "cordon-required"), (1, "cordon-required")
BREAKS = {
    "hooks-run/probe-of-main": [event("Unhealthy", "sh: /scripts/probe.sh: Permission denied")],
    "hooks-run/post-start-of-main": [event("FailedPostStartHook", "PostStartHook failed")],
    "hooks-run/pre-stop-of-main": [ending(30), event("FailedPreStopHook", "PreStopHook failed")],
    "nothing-stranded/cordoned-node": [*CORDONED, changed(node(cordoned=True), 10)],
    "nothing-stranded/workload-without-driver": deserted(),
    "nothing-stranded/nvidiadriver-waits-for-ready-pods": waiting_for_pods("Waiting for driver pod to be ready"),
    "status-truth/nvidiadriver-ready-despite-reconcile-failed": [STALE],
    "status-truth/nvidiadriver-ready-with-unready-pods": [READY, changed(daemon_set(owner="default", ready=0))],
    "status-truth/nvidiadriver-ready-with-outdated-pods": [READY, changed(daemon_set(owner="default", updated=0))],
    "status-truth/clusterpolicy-ready-during-upgrade": [
        *map(changed, [policy(), node(stage="upgrade-required"), daemon_set(labels=DRIVER, updated=0)])
    ],
    "status-truth/clusterpolicy-ready-without-module": [
        *map(changed, [policy(), node(**{"nvidia.com/gpu.deploy.driver": "true"})]),
        module(10, loaded=False),
    ],
    "status-truth/driver-ready-without-module": [changed(running("driver", labels=DRIVER)), module(10, loaded=False)],
    "no-panic/manager-upgrade": [
        {"time": 5, "type": "panic", "pod": "a", "container": "manager", "line": '{"controller":"upgrade"}'}
    ],
    "no-forbidden/get-nodefeatures": [request(10)],
    "as-before/specs": [{"time": 5, "type": "compared", "differences": {"specs": "GPUCluster differs"}}],
    "as-before/unchecked": [
        {"time": 4, "type": "gap"},
        {"time": 5, "type": "compared", "differences": {}, "obstacle": "no API"},
    ],
    "quiescence/created-daemonset-driver": recreated(10, 15, 20, 25),
    "quiescence/rewritten-daemonset-operand": flipped(8),
    "single-owner/driver-daemonsets": [
        changed(each) for each in (node(), daemon_set("a", DRIVER), daemon_set("b", DRIVER))
    ],
    "single-owner/driver-pods": [changed(running(name, labels=DRIVER)) for name in "ab"],
    "single-owner/gpu": [changed(claim("a")), changed(claim("b"))],
    "single-owner/compute-domain-daemons": [
        changed(daemon_set(name, {"resource.nvidia.com/computeDomain": "1"})) for name in "ab"
    ],
    "no-collisions/port-a-b": [
        changed(running("plugin", listener("a", HEALTHCHECK_PORT="8080"), listener("b", HTTP_ENDPOINT=":8080")))
    ],
    "no-collisions/port-web": [changed(running(name, HOST_PORT, hostNetwork=True)) for name in "ab"],
    "no-collisions/selector-a": [
        changed(daemon_set("a", {"x": "1"}, {"x": "1"})),
        changed(daemon_set("b", {"x": "1"})),
    ],
    "upgrade-limits/max-parallel-upgrades": upgrading(*TWO_BEGIN, maxParallelUpgrades=1, maxUnavailable=3),
    "upgrade-limits/max-unavailable": upgrading(*TWO_BEGIN, maxParallelUpgrades=0, maxUnavailable="33%"),
    "upgrade-limits/unloaded-in-use": [
        changed(node(stage="pod-restart-required"), change="EXISTING"),
        module(10, loaded=False, in_use=True),
    ],
}
NEAR_MISSES = {
    "a probe runs, and fails": [event("Unhealthy", "Startup probe failed: the module is not loaded")],
    "a hook is killed with its pod": [ending(1), event("FailedPreStopHook", "PreStopHook failed")],
    "an administrator cordons a node": [changed(node(cordoned=True), 10)],
    "the node is uncordoned in time": [*CORDONED, changed(node(cordoned=True), 10), changed(node(), 20)],
    "an administrator takes the driver off": deserted(**{"nvidia.com/gpu.deploy.driver": "false"}),
    "the status says what is awaited": waiting_for_pods("1 pod is outdated"),
    "the state follows in time": [STALE, changed(driver_resource("notReady", "no Secret"), 14)],
    "two short lapses": [STALE, READY | {"time": 14}, STALE | {"time": 15}, READY | {"time": 19}],
    "a fault excuses it": [*fault(5, 50, "status-truth/*"), STALE, READY | {"time": 54}],
    "no operator is in charge": [
        changed(running("operator", labels=OPERATOR)),
        changed(running("operator", labels=OPERATOR), 11, "DELETED"),
        changed(running("next", labels=OPERATOR, run="second"), 40),
        *(STALE, READY | {"time": 68}),
    ],
    "the pods are another's": [READY, changed(daemon_set(owner="other", ready=0))],
    "the pods recover in time": [READY, changed(daemon_set(owner="default", ready=0)), changed(daemon_set(), 14)],
    "the label lags behind a finished upgrade": [
        *map(changed, [policy(), node(stage="validation-required"), daemon_set(labels=DRIVER)])
    ],
    "the module returns in time": [changed(running("driver", labels=DRIVER)), module(10, False), module(13, True)],
    "the role comes just after the pod": [request(10), request(12, forbidden=False)],
    "the pod goes just after its role": [request(10), changed(running("asker"), 12, "DELETED")],
    "the account is a user's": [request(10, account="default:job")],
    "the permission was revoked": [*fault(5, 20, "no-forbidden/*"), request(10)],
    "three creations": recreated(10, 15, 20),
    "each creation has its input": [
        *recreated(10, 20, 30, 40),
        *(changed(policy(generation=at), at) for at in (14, 24, 34)),
    ],
    "steady progress": [changed(daemon_set(labels={"step": str(each)}), 10.0 + each) for each in range(20)],
    "only the status moves": [changed(daemon_set(ready=each % 2), 10.0 + each) for each in range(20)],
    "drivers for other nodes": [
        *map(changed, [node(), daemon_set("a", DRIVER), daemon_set("b", DRIVER, nodes={"pool": "b"})])
    ],
    "a driver hands over": [
        *map(changed, [node(), daemon_set("a", DRIVER), daemon_set("b", DRIVER)]),
        changed(daemon_set("a", DRIVER), 8, "DELETED"),
    ],
    "other GPUs, and a monitor": [*map(changed, [claim("a"), claim("b", "gpu-1"), claim("c", adminAccess=True)])],
    "health checks are off": [
        changed(running("plugin", listener("a", HEALTHCHECK_PORT="-1"), listener("b", HEALTHCHECK_PORT="-1")))
    ],
    "one port in two pods' networks": [changed(running(name, HOST_PORT)) for name in "ab"],
    "shared labels, own selectors": [changed(daemon_set(name, {"x": "1"})) for name in "ab"],
    "one node after the other": upgrading(TWO_BEGIN[0], (0, "upgrade-done"), TWO_BEGIN[1], maxParallelUpgrades=1),
    "queued nodes do not count": upgrading(*((each, "upgrade-required") for each in range(3)), TWO_BEGIN[0]),
    "a percentage rounds up": upgrading(*TWO_BEGIN, maxParallelUpgrades=0, maxUnavailable="34%"),
    "an idle module is unloaded": [changed(node(stage="drain-required"), change="EXISTING"), module(10, False)],
    "all is as before": [{"time": 5, "type": "compared", "differences": {}}],
    "what follows a gap is unknown": [STALE, {"time": 12, "type": "gap", "reason": ""}],
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_timeline_breaks_exactly_its_invariant(name):
    assert list(offences(*BREAKS[name])) == [name]


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_breaks_none(name):
    assert not offences(*NEAR_MISSES[name])


def test_every_invariant_is_broken_by_some_timeline():
    assert {name.partition("/")[0] for name in BREAKS} == {each.name for each in INVARIANTS}


def test_a_known_refusal_hides_no_other_and_events_are_advisory():
    found = offences(request(10, verb="patch", resource="events"), request(11), request(12))
    assert {name: each.level for name, each in found.items()} == {
        "no-forbidden/patch-events": "advisory",
        "no-forbidden/get-nodefeatures": "required",
    }


def test_a_fault_excuses_only_what_it_names_and_only_while_it_lasts():
    assert offences(*fault(5, 99, "no-panic/*"), STALE)
    assert "for 50 s" in offences(*fault(5, 50, "status-truth/*"), STALE).popitem()[1].seen


@pytest.mark.parametrize("seed", range(40))
def test_an_offence_is_five_seconds_in_a_row_outside_any_fault(seed):
    chance = random.Random(seed)
    is_stale = [chance.random() < 0.75 for _ in range(20)]
    begin, end = sorted(chance.sample(range(21), 2))
    seconds = [(STALE if stale else READY) | {"time": float(at)} for at, stale in enumerate(is_stale)]
    judged = "".join("x" if stale and not begin <= at < end else " " for at, stale in enumerate(is_stale))
    assert bool(offences(*seconds, *fault(begin, end, "*"), end=20.0)) == ("x" * 5 in judged)


def test_a_list_that_the_operator_is_refused_is_required_but_for_the_known_one():
    found = offences(*(request(10, True, "list", kind, "gpu-operator:gpu-operator") for kind in ("cronjobs", "nodes")))
    assert [offence.level for offence in found.values()] == [
        "advisory" if "cronjobs" in name else "required" for name in found
    ]
    waivers = read_waivers("gpu-operator-v26.7.0")
    waived = [name for name in found if any(waiver.covers(f"invariant/{name}") for waiver in waivers)]
    assert waived == ["no-forbidden/list-cronjobs"]


@pytest.mark.parametrize(
    ("laps", "is_offence"),
    [({}, True), ({40: 24}, True), ({40: 26}, False), ({5: 60, 40: 2}, True), ({15: 60, 40: 2}, False)],
)
def test_a_status_may_lag_by_the_reaction_time_of_its_lap(laps, is_offence):
    ready = policy()
    unready = daemon_set(owner=ready["metadata"]["uid"], ready=0)
    paces = [{"time": at, "type": "pace", "reaction_time": seconds} for at, seconds in laps.items()]
    found = offences(changed(ready, 0.0), changed(unready, 15.0), *paces, end=40.0)
    assert ("status-truth/clusterpolicy-ready-with-unready-pods" in found) == is_offence
