"""The limits of a driver upgrade."""

import math
from collections.abc import Iterator

from conformance.clusters.api import NODE, Object
from conformance.invariants.history import History, moment_of
from conformance.invariants.invariant import Invariant, Offence
from conformance.targets.driver import DONE, QUEUED, stage_of
from conformance.targets.nodes import gpu_nodes, module_of
from conformance.targets.pod_status import labels_of, name_of
from conformance.targets.setups import Feature
from conformance.timeline.state import State

_OWNER = "nvidia.com/gpu-operator.driver.owner"
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
_KINDS = (NODE, *(feature.kind for feature in Feature))


def _excesses(history: History) -> Iterator[Offence]:
    """Only the moment at which a node begins counts, since a limit may be lowered under running upgrades."""
    upgrading: set[str] = set()
    for entry, state in history.replay(_KINDS):
        span, nodes = (moment_of(entry),) * 2, [node for node in gpu_nodes(state) if _is_upgrading(node)]
        for node in nodes:
            if name_of(node) not in upgrading and entry["change"] == "MODIFIED":
                yield from (Offence(name, seen, span=span) for name, seen in _beyond_limits(node, state))
            module = entry["value"] if entry.get("name") == module_of(name_of(node)) else {}
            if module.get("in_use") and not module["loaded"]:
                yield Offence("unloaded-in-use", f"the module of {name_of(node)} went under a workload", span=span)
        upgrading = set(map(name_of, nodes))


def _is_upgrading(node: Object) -> bool:
    return stage_of(node) not in (DONE, QUEUED)


def _beyond_limits(node: Object, state: State) -> Iterator[tuple[str, str]]:
    if node["spec"].get("unschedulable") or _WAS_CORDONED in node["metadata"].get("annotations", {}):
        return  # it takes nothing more out of service
    owner = labels_of(node).get(_OWNER, "")
    pool = [each for each in gpu_nodes(state) if labels_of(each).get(_OWNER, "") == owner]
    policy = _policy(owner, state)
    busy = [each for each in pool if _is_upgrading(each)]
    if 0 < (most := policy.get("maxParallelUpgrades", 1)) < len(busy):
        yield "max-parallel-upgrades", f"{', '.join(map(name_of, busy))} upgrade at once, and the limit is {most}"
    out = [each for each in pool if _is_upgrading(each) or each["spec"].get("unschedulable")]
    limit = str(policy.get("maxUnavailable", "25%"))
    if len(out) > (math.ceil(int(limit[:-1]) * len(pool) / 100) if limit.endswith("%") else int(limit)):
        yield "max-unavailable", f"{', '.join(map(name_of, out))} are out of service, and the limit is {limit}"


def _policy(owner: str, state: State) -> Object:
    """Before NVIDIADrivers had a policy of their own, the ClusterPolicy's applied."""
    driver = state.find(Feature.NVIDIA_DRIVER.kind, "", owner) or {"spec": {}}
    specs = [driver["spec"], *(each["spec"].get("driver", {}) for each in state.all(Feature.CLUSTER_POLICY.kind))]
    return next((spec["upgradePolicy"] for spec in specs if "upgradePolicy" in spec), {})


def _has_an_upgrade(history: History) -> bool:
    return any(map(_is_upgrading, history.versions(NODE)))


UPGRADE_LIMITS = Invariant(
    "upgrade-limits",
    "A driver upgrade MUST keep to maxParallelUpgrades and maxUnavailable, and MUST NOT unload a module in use.",
    _excesses,
    applies=_has_an_upgrade,
)
