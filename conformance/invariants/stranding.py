"""What the target leaves behind when it stops halfway: a node, a workload or an administrator."""

import re
from collections import defaultdict
from collections.abc import Iterator

from conformance.gpus.evictions import asks_for_gpus
from conformance.gpus.pauses import DEPLOY
from conformance.invariants.history import RESOURCES, Change, History
from conformance.invariants.invariant import Invariant, Offence, Review, lasting
from conformance.kube.api import DAEMON_SET, NODE, POD, Object
from conformance.kube.objects import is_terminating, is_up, labels_of, name_of, node_of, owners_of
from conformance.targets.installed.resources import condition_of
from conformance.targets.nvidia.driver import DONE, QUEUED, is_driver, stage_of

_SECONDS = 15
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
_SAYS_WHY = re.compile(r"(?i)outdated|update|upgrade|revision|\[redacted")  # or may have, before it was masked


class _Nodes:
    def __init__(self, history: History) -> None:
        self._namespace = history.namespace
        self._nodes: dict[str, Object] = {}
        self._cordoned_for_upgrade: set[str] = set()
        self._had_a_driver: set[str] = set()
        self._drivers, self._workloads = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)

    def review(self, change: Change) -> Iterator[Review]:
        changed = change.entry["object"]
        if change.kind == NODE.name:
            name = change.name
            self._put_node(name, change.now)
        elif not (name := node_of(changed) if "spec" in changed else ""):
            return
        elif changed["metadata"].get("namespace") == self._namespace:
            if not is_driver(changed):
                return
            self._had_a_driver.add(name)
            (self._drivers[name].add if change.now else self._drivers[name].discard)(change.name)
        else:
            uses = change.now and asks_for_gpus(changed) and is_up(changed) and not is_terminating(changed)
            (self._workloads[name].add if uses else self._workloads[name].discard)(change.name)
        yield name, self._look(name)

    def _put_node(self, name: str, node: Object | None) -> None:
        self._nodes[name] = node or {}
        if not (node and node.get("spec", {}).get("unschedulable")):
            self._cordoned_for_upgrade.discard(name)
        elif stage_of(node) not in (DONE, QUEUED) and _WAS_CORDONED not in node["metadata"].get("annotations", {}):
            self._cordoned_for_upgrade.add(name)

    def _look(self, name: str) -> Iterator[Offence]:
        if not (node := self._nodes.get(name)):
            return
        if name in self._cordoned_for_upgrade and stage_of(node) == DONE:
            seen = f"{name} was cordoned for an upgrade, and stays so with no label to say why"
            yield Offence("cordoned-node", seen, subject=name, allowed=_SECONDS, takes_a_reconcile=True)
        is_exposed = name in self._had_a_driver and self._workloads[name] and not self._drivers[name]
        if is_exposed and not any(key.startswith(DEPLOY) for key in labels_of(node)):  # so nobody has asked for it
            seen = f"the driver was removed from {name} while {min(self._workloads[name])} uses a GPU"
            yield Offence("workload-without-driver", seen, "advisory", subject=name, allowed=_SECONDS)


class _Resources:
    def __init__(self) -> None:
        self._resources: dict[str, Object] = {}  # by uid
        self._are_ready = defaultdict[str, dict[str, bool]](dict)  # by the owner's uid, and the DaemonSet's name

    def review(self, change: Change) -> Iterator[Review]:
        changed = change.entry["object"]
        uids = [changed["metadata"]["uid"]]
        if change.kind == DAEMON_SET.name:
            uids, status = [owner["uid"] for owner in owners_of(changed)], changed.get("status", {})
            for uid in uids:
                is_ready = status.get("numberReady", 0) == status.get("desiredNumberScheduled", 0)
                self._are_ready[uid][change.name] = is_ready or not change.now
        else:
            self._resources[uids[0]] = change.now or {}
        yield from ((uid, self._look(self._resources[uid], uid)) for uid in uids if uid in self._resources)

    def _look(self, resource: Object, uid: str) -> Iterator[Offence]:
        spec, error = resource.get("spec", {}), condition_of(resource.get("status", {}), "Error")
        is_manual = ((spec.get("driver") or spec).get("upgradePolicy") or {}).get("autoUpgrade") is False
        waits = error.get("status") == "True" and error.get("reason", "").endswith("NotReady")
        pods_are_ready = self._are_ready[uid] and all(self._are_ready[uid].values())
        if is_manual and waits and pods_are_ready and not _SAYS_WHY.search(message := error.get("message", "")):
            seen = f"{resource['kind']} {name_of(resource)} says {message!r} while all its pods are ready"
            name = f"{resource['kind'].lower()}-waits-for-ready-pods"
            yield Offence(name, seen, "advisory", subject=uid, allowed=_SECONDS, takes_a_reconcile=True)


def _strandings(history: History) -> Iterator[Offence]:
    yield from lasting(history, history.replay([NODE, POD], everywhere=True), _Nodes(history).review)
    yield from lasting(history, history.replay([DAEMON_SET, *RESOURCES]), _Resources().review)


NOTHING_STRANDED = Invariant(
    "nothing-stranded",
    "The target MUST NOT leave a node cordoned without saying why, nor a workload without its driver, nor a status "
    "that waits for what has happened.",
    _strandings,
    awaits_operator=True,
    applies=lambda history: any(resource.get("status") for resource in history.versions(*RESOURCES)),
)
