"""Things that may have only one owner."""

from collections.abc import Hashable, Iterable, Iterator

from conformance.invariants.history import Change, History
from conformance.invariants.index import Index
from conformance.invariants.invariant import Invariant, Offence, Review, lasting, listed, template_of
from conformance.kube.api import DAEMON_SET, NODE, POD, RESOURCE_CLAIM, Object
from conformance.kube.objects import is_terminating, is_up, labels_of, node_of, would_run_on
from conformance.targets.nvidia.compute_domains import DOMAIN_LABEL
from conformance.targets.nvidia.driver import is_driver

_HANDOVER_SECONDS = 10
_SKEW_SECONDS = 2  # between two watches
_RELATIONS = {  # by offence: how a thing relates to its owners, and for how long it may have two
    "driver-daemonsets": ("is the aim of", _HANDOVER_SECONDS),
    "driver-pods": ("runs", _HANDOVER_SECONDS),
    "compute-domain-daemons": ("is the ComputeDomain of", _SKEW_SECONDS),
    "gpu": ("is allocated to", _SKEW_SECONDS),
}


class _Owners:
    def __init__(self, history: History) -> None:
        self._history = history
        self._owners = {offence: Index() for offence in _RELATIONS}
        self._nodes: dict[str, Object] = {}
        self._drivers: dict[str, Object] = {}  # of each DaemonSet's template, only the nodeSelector

    def review(self, change: Change) -> Iterator[Review]:
        name, now = change.name, change.now
        if change.kind == POD.name:
            yield from self._own(
                "driver-pods", name, name, [node_of(now)] if now and is_driver(now) and is_up(now) else []
            )
        elif change.kind == RESOURCE_CLAIM.name:
            claim = change.entry["object"]["metadata"].get("namespace"), name
            yield from self._own("gpu", claim, name, _gpus_of(now) if now else [])
        elif change.kind == NODE.name:
            self._nodes.pop(name, None)
            if node := self._history.gpu_node(change):
                self._nodes[name] = node
            yield from self._aim(self._drivers, [name])
        else:
            yield from self._review_daemon_set(name, None if not now or is_terminating(now) else now)

    def _review_daemon_set(self, name: str, daemon_set: Object | None) -> Iterator[Review]:
        labels = labels_of(daemon_set) if daemon_set else {}
        yield from self._own(
            "compute-domain-daemons", name, name, [labels[DOMAIN_LABEL]] if DOMAIN_LABEL in labels else []
        )
        before = self._drivers.pop(name, None)
        if daemon_set and is_driver(template := template_of(daemon_set)):
            self._drivers[name] = {"spec": {"nodeSelector": template["spec"].get("nodeSelector", {})}}
        if before != self._drivers.get(name):  # most changes are to the status
            yield from self._aim([name], self._nodes)

    def _aim(self, drivers: Iterable[str], nodes: Iterable[str]) -> Iterator[Review]:
        owners = self._owners["driver-daemonsets"]
        for node in nodes:
            has_changed = False
            for driver in drivers:
                exist = driver in self._drivers and node in self._nodes
                aims = exist and would_run_on(self._drivers[driver], self._nodes[node])
                has_changed |= bool(owners.put((driver, node), [(node, (driver,))] * aims))
            if has_changed:
                yield self._look("driver-daemonsets", node)

    def _own(self, offence: str, source: Hashable, owner: str, things: Iterable[str]) -> list[Review]:
        changed = self._owners[offence].put(source, [(thing, (owner,)) for thing in things])
        return [self._look(offence, thing) for thing in changed]

    def _look(self, offence: str, thing: str) -> Review:
        owners, (relation, seconds) = self._owners[offence][thing], _RELATIONS[offence]
        if len(owners) < 2:
            return (offence, thing), []
        seen = f"{thing} {relation} {listed(owners, ' and ')}"
        return (offence, thing), [Offence(offence, seen, subject=thing, allowed=seconds)]


def _gpus_of(claim: Object) -> Iterator[str]:
    for result in claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", []):
        if result["driver"] == "gpu.nvidia.com" and not (result.get("adminAccess") or result.get("shareID")):
            yield f"{result['pool']}/{result['device']}"


def _has_an_owner(history: History) -> bool:
    return (
        any(is_driver(template_of(daemon_set)) for daemon_set in history.ours(DAEMON_SET))
        or any(DOMAIN_LABEL in labels_of(daemon_set) for daemon_set in history.ours(DAEMON_SET))
        or any(map(is_driver, history.ours(POD)))
        or any(any(_gpus_of(claim)) for claim in history.versions(RESOURCE_CLAIM))
    )


SINGLE_OWNER = Invariant(
    "single-owner",
    "A node MUST have one driver, a ComputeDomain one DaemonSet, and a GPU one claim.",
    lambda history: lasting(history, history.replay([POD, NODE, DAEMON_SET, RESOURCE_CLAIM]), _Owners(history).review),
    applies=_has_an_owner,
)
