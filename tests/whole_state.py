"""The invariants that follow the cluster's state, said plainly: after each change, look at everything again."""

import math
from itertools import combinations, permutations

from conformance.invariants.history import moment_of
from conformance.invariants.invariant import stable_name
from conformance.kube.api import DAEMON_SET, POD, RESOURCE_CLAIM
from conformance.kube.objects import (
    has_ended,
    is_terminating,
    is_up,
    labels_of,
    name_of,
    node_of,
    owners_of,
    pod_problem,
    would_run_on,
)
from conformance.kube.placement import selects
from conformance.targets.installed.resources import resources_in, summary_of
from conformance.targets.installed.rollouts import workloads_in
from conformance.targets.nvidia.compute_domains import DOMAIN_LABEL
from conformance.targets.nvidia.driver import DONE, QUEUED, is_driver, stage_of
from conformance.targets.nvidia.nodes import gpu_nodes, module_of
from conformance.targets.setups import Feature
from conformance.timeline.state import State

OWNER = "nvidia.com/gpu-operator.driver.owner"


def suspects(entries):
    """Each as its name, its subject and its span."""
    state, since, found, upgrading = State(), {}, [], set()
    for entry in entries:
        state.apply(entry)
        now, present = moment_of(entry), {*untruths(state), *shared(state), *collisions(state)}
        found += [(*key, (since.pop(key), now)) for key in since.keys() - present]
        since |= dict.fromkeys(present - since.keys(), now)
        busy = [node for node in gpu_nodes(state) if stage_of(node) not in (DONE, QUEUED)]
        found += [(name, "", (now, now)) for name in excesses(entry, state, busy, upgrading)]
        upgrading = set(map(name_of, busy))
    return found + [(*key, (begin, now)) for key, begin in since.items()]


def untruths(state):
    def lacks_module(node):
        return not state.observations.get(module_of(node), {}).get("loaded", True)

    for pod in state.ours(POD):
        if is_driver(pod) and not pod_problem(pod) and lacks_module(node_of(pod)):
            yield "driver-ready-without-module", name_of(pod)
    for resource in resources_in(state):
        kind, title = resource["kind"].lower(), f"{resource['kind']} {name_of(resource)}"
        word, is_ready, _ = summary_of(resource["status"])
        if word != "ready" or is_terminating(resource):
            continue
        if is_ready == "False":
            yield f"{kind}-ready-despite-reconcile-failed", title
            continue
        for daemon_set in state.ours(DAEMON_SET):
            is_own = any(owner["uid"] == resource["metadata"]["uid"] for owner in owners_of(daemon_set))
            for key, problem in (("numberReady", "unready"), ("updatedNumberScheduled", "outdated")):
                if daemon_set["status"][key] < daemon_set["status"]["desiredNumberScheduled"]:
                    yield from [(f"{kind}-ready-with-{problem}-pods", title)] * is_own
                    if kind == "clusterpolicy" and is_driver(daemon_set["spec"]["template"]):
                        yield from (
                            (f"{kind}-ready-during-upgrade", title) for n in gpu_nodes(state) if stage_of(n) != DONE
                        )
        for node in gpu_nodes(state) if kind != "nvidiadriver" else ():
            is_meant = labels_of(node).get("nvidia.com/gpu.deploy.driver") == "true" and not node["spec"].get("taints")
            if is_meant and lacks_module(name_of(node)):
                yield f"{kind}-ready-without-module", title


def shared(state):
    daemon_sets = [found for found in state.ours(DAEMON_SET) if not is_terminating(found)]
    drivers = list(filter(is_driver, (found["spec"]["template"] for found in daemon_sets)))
    results = [claim["status"]["allocation"]["devices"]["results"][0] for claim in state.all(RESOURCE_CLAIM)]
    held = {
        "driver-daemonsets": [name_of(node) for node in gpu_nodes(state) for aim in drivers if would_run_on(aim, node)],
        "driver-pods": [node_of(pod) for pod in state.ours(POD) if is_driver(pod) and is_up(pod)],
        "compute-domain-daemons": [labels_of(found).get(DOMAIN_LABEL) for found in daemon_sets],
        "gpu": [f"{result['pool']}/{result['device']}" for result in results if not result["adminAccess"]],
    }
    return [(name, thing) for name, things in held.items() for thing in things if thing and things.count(thing) > 1]


def collisions(state):
    listeners = [
        (node_of(pod) if pod["spec"]["hostNetwork"] else name_of(pod), container["ports"], container["name"])
        for pod in state.ours(POD)
        for container in pod["spec"]["containers"]
        if not (is_terminating(pod) or has_ended(pod))
    ]
    for first, second in combinations(range(len(listeners)), 2):
        place = listeners[first][:2]
        if [other[:2] == place for other in listeners[first + 1 : second + 1]] == [False] * (second - first - 1) + [
            True
        ]:
            yield "-".join(["port", *sorted({listeners[first][2], listeners[second][2]})]), place[0]
    for one, other in permutations(workloads_in(state), 2):
        if selects(one["spec"]["selector"], labels_of(other["spec"]["template"])):
            yield f"selector-{stable_name(one)}", ""


def excesses(entry, state, busy, upgrading):
    for node in busy:
        if entry.get("name") == module_of(name_of(node)) and entry["value"] == {"loaded": False, "in_use": True}:
            yield "unloaded-in-use"
        if name_of(node) not in upgrading and entry["change"] == "MODIFIED" and not node["spec"]["unschedulable"]:
            owner = labels_of(node).get(OWNER, "")
            pool = [other for other in gpu_nodes(state) if labels_of(other).get(OWNER, "") == owner]
            driver = state.find(Feature.NVIDIA_DRIVER.kind, "", owner)
            policy = driver["spec"]["upgradePolicy"] if driver else {"maxParallelUpgrades": 1}
            if 0 < policy["maxParallelUpgrades"] < sum(other in busy for other in pool):
                yield "max-parallel-upgrades"
            if sum(other in busy or other["spec"]["unschedulable"] for other in pool) > math.ceil(len(pool) / 4):
                yield "max-unavailable"
