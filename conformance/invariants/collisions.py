"""Listeners on one port, and selectors that reach another's pods."""

from collections.abc import Iterator

from conformance.invariants.history import Change, History
from conformance.invariants.index import Index, Row
from conformance.invariants.invariant import Invariant, Offence, Review, lasting, stable_name, template_of
from conformance.kube.api import DAEMON_SET, DEPLOYMENT, POD, Object
from conformance.kube.objects import environment_of, has_ended, is_terminating, labels_of, name_of, node_of
from conformance.kube.placement import selects
from conformance.timeline.checks import none_of
from conformance.timeline.state import State

_SETTLING_SECONDS = 2


def _collisions(history: History) -> Iterator[Offence]:
    yield from lasting(history, history.replay([POD]), _Listeners().review)
    yield from lasting(history, history.replay([DAEMON_SET, DEPLOYMENT]), _Selectors().review)


class _Listeners:
    def __init__(self) -> None:
        self._by_network = Index()

    def review(self, change: Change) -> Iterator[Review]:
        for network in self.put(change.name, change.now):
            yield network, self.collisions(network)

    def put(self, name: str, pod: Object | None) -> list[str]:
        return self._by_network.put(name, _listeners_of(pod) if pod else ())

    def collisions(self, network: str) -> Iterator[Offence]:
        taken: dict[int, str] = {}
        for *_, container, port in self._by_network[network]:
            if other := taken.get(port):
                seen = f"{other} and {container} both listen on port {port} of {network}"
                name = "-".join(["port", *sorted({other, container})])
                yield Offence(name, seen, subject=network, allowed=_SETTLING_SECONDS)
            taken[port] = container


def _listeners_of(pod: Object) -> Iterator[tuple[str, Row]]:
    if not (is_terminating(pod) or has_ended(pod)):
        network = node_of(pod) if pod["spec"].get("hostNetwork") and node_of(pod) else name_of(pod)
        for position, container in enumerate(pod["spec"]["containers"]):
            for port in _ports(container):
                yield network, (name_of(pod), position, container["name"], port)


def _port_collisions(state: State) -> dict[str, str]:
    listeners = _Listeners()
    networks = {network for pod in state.ours(POD) for network in listeners.put(name_of(pod), pod)}
    return {offence.name: offence.seen for network in sorted(networks) for offence in listeners.collisions(network)}


def _ports(container: Object) -> list[int]:
    """The ports that are listened on. The DRA plugins declare theirs only in their environment."""
    environment = environment_of(container)
    settings = [environment[name] for name in ("HEALTHCHECK_PORT", "HTTP_ENDPOINT") if name in environment]
    served = [int(port) for setting in settings if (port := setting.rpartition(":")[2]).isdecimal() and int(port)]
    declared = {port["containerPort"] for port in container.get("ports", []) if port.get("protocol", "TCP") == "TCP"}
    return served + sorted(declared - set(served))


class _Selectors:
    def __init__(self) -> None:
        self._workloads: dict[tuple[str, str], tuple[str, Object | None, dict[str, str]]] = {}  # by kind and name
        self._matches = Index()  # by the name of the offence

    def review(self, change: Change) -> Iterator[Review]:
        changed = change.kind, change.name
        before = self._workloads.pop(changed, None)
        if workload := change.now:
            selector = workload.get("spec", {}).get("selector")
            self._workloads[changed] = stable_name(workload), selector, labels_of(template_of(workload))
        if before == self._workloads.get(changed):  # as after most changes, which are to the status
            return
        pairs = [pair for other in self._workloads if other != changed for pair in ((changed, other), (other, changed))]
        for name in sorted({name for pair in pairs for name in self._matches.put(pair, self._match(*pair))}):
            yield name, [Offence(name, seen, allowed=_SETTLING_SECONDS) for (seen,) in self._matches[name][-1:]]

    def _match(self, one: tuple[str, str], other: tuple[str, str]) -> Iterator[tuple[str, Row]]:
        if one in self._workloads and other in self._workloads:
            (name, selector, _), (*_, labels) = self._workloads[one], self._workloads[other]
            if selector is not None and selects(selector, labels):
                yield f"selector-{name}", (f"the selector of {one[1]} matches the pods of {other[1]}",)


PORTS_ARE_DISTINCT = none_of("no two listeners share a port", _port_collisions)
NO_COLLISIONS = Invariant(
    "no-collisions",
    "Two listeners MUST NOT share a port, nor a selector match another workload's pods.",
    _collisions,
    applies=lambda history: any(history.ours(POD, DAEMON_SET, DEPLOYMENT)),
)
