"""The limits of a driver upgrade."""

import math
from collections.abc import Iterator

from conformance.invariants.history import MODULE, RESOURCES, History, moment_of
from conformance.invariants.index import Index, Row
from conformance.invariants.invariant import Invariant, Offence, listed
from conformance.kube.api import NODE, Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.nvidia.driver import DONE, QUEUED, stage_of
from conformance.targets.nvidia.nodes import module_of
from conformance.targets.setups import Feature
from conformance.timeline.state import State

_OWNER = "nvidia.com/gpu-operator.driver.owner"
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"


def _excesses(history: History) -> Iterator[Offence]:
    """Only the moment at which a node begins counts, since a limit may be lowered under running upgrades."""
    resources, pools = State(history.namespace), Index()
    upgrading: dict[str, str] = {}  # the nodes, by their module
    for change in history.replay([NODE, *RESOURCES], with_modules=True):
        span = (moment_of(change.entry),) * 2
        if change.kind == MODULE:
            if change.name in upgrading and change.now and change.now.get("in_use") and not change.now["loaded"]:
                seen = f"the module of {upgrading[change.name]} went under a workload"
                yield Offence("unloaded-in-use", seen, span=span)
        elif change.kind == NODE.name:
            node, was_upgrading = history.gpu_node(change), upgrading.pop(module_of(change.name), None)
            pools.put(change.name, _places_of(node) if node else ())
            if node and _is_upgrading(node):
                upgrading[module_of(change.name)] = change.name
                if not was_upgrading and change.entry["change"] == "MODIFIED":
                    yield from (Offence(name, seen, span=span) for name, seen in _beyond_limits(node, pools, resources))
        else:
            resources.apply(change.entry)


def _is_upgrading(node: Object) -> bool:
    return stage_of(node) not in (DONE, QUEUED)


def _places_of(node: Object) -> Iterator[tuple[str, Row]]:
    owner, row, is_busy = labels_of(node).get(_OWNER, ""), (name_of(node),), _is_upgrading(node)
    yield f"all of {owner}", row
    if is_busy:
        yield f"busy of {owner}", row
    if is_busy or node.get("spec", {}).get("unschedulable"):
        yield f"out of {owner}", row


def _beyond_limits(node: Object, pools: Index, resources: State) -> Iterator[tuple[str, str]]:
    if node["spec"].get("unschedulable") or _WAS_CORDONED in node["metadata"].get("annotations", {}):
        return  # it takes nothing more out of service
    owner = labels_of(node).get(_OWNER, "")
    pool, busy, out = (pools[f"{place} of {owner}"] for place in ("all", "busy", "out"))
    policy = _policy(owner, resources)
    if 0 < (most := policy.get("maxParallelUpgrades", 1)) < len(busy):
        yield "max-parallel-upgrades", f"{listed(busy, ', ')} upgrade at once, and the limit is {most}"
    limit = str(policy.get("maxUnavailable", "25%"))
    if len(out) > (math.ceil(int(limit[:-1]) * len(pool) / 100) if limit.endswith("%") else int(limit)):
        yield "max-unavailable", f"{listed(out, ', ')} are out of service, and the limit is {limit}"


def _policy(owner: str, state: State) -> Object:
    """Before NVIDIADrivers had a policy of their own, the ClusterPolicy's applied."""
    driver = state.find(Feature.NVIDIA_DRIVER.kind, "", owner) or {"spec": {}}
    specs = [driver["spec"], *(policy["spec"].get("driver", {}) for policy in state.all(Feature.CLUSTER_POLICY.kind))]
    return next((spec["upgradePolicy"] for spec in specs if "upgradePolicy" in spec), {})


def _has_an_upgrade(history: History) -> bool:
    return any(map(_is_upgrading, history.versions(NODE)))


UPGRADE_LIMITS = Invariant(
    "upgrade-limits",
    "A driver upgrade MUST keep to maxParallelUpgrades and maxUnavailable, and MUST NOT unload a module in use.",
    _excesses,
    applies=_has_an_upgrade,
)
