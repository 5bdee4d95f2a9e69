"""Listeners on one port, and selectors that reach another's pods."""

from collections.abc import Iterator
from itertools import combinations

from conformance.clusters.api import DAEMON_SET, DEPLOYMENT, POD, Object
from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence, lasting, stable_name
from conformance.targets.pod_status import environment_of, has_ended, is_terminating, labels_of, name_of, node_of
from conformance.targets.rollouts import workloads_in
from conformance.targets.selectors import selects
from conformance.timeline.checks import none_of
from conformance.timeline.state import State

_SETTLING_SECONDS = 2


def _collisions(history: History) -> Iterator[Offence]:
    yield from lasting(history, [POD], _listeners)
    yield from lasting(history, [DAEMON_SET, DEPLOYMENT], _selectors)


def _listeners(state: State) -> Iterator[Offence]:
    taken: dict[tuple[str, int], str] = {}
    for pod in state.ours(POD):
        network = node_of(pod) if pod["spec"].get("hostNetwork") and node_of(pod) else name_of(pod)
        for container in () if is_terminating(pod) or has_ended(pod) else pod["spec"]["containers"]:
            for port in _ports(container):
                if other := taken.get((network, port)):
                    seen = f"{other} and {container['name']} both listen on port {port} of {network}"
                    name = "-".join(["port", *sorted({other, container["name"]})])
                    yield Offence(name, seen, subject=network, allowed=_SETTLING_SECONDS)
                taken[network, port] = container["name"]


def _ports(container: Object) -> list[int]:
    """The DRA plugins declare theirs only in their environment."""
    settings = [environment_of(container).get(name, "") for name in ("HEALTHCHECK_PORT", "HTTP_ENDPOINT")]
    served = [int(port) for each in settings if (port := each.rpartition(":")[2]).isdecimal() and int(port)]
    declared = {each["containerPort"] for each in container.get("ports", []) if each.get("protocol", "TCP") == "TCP"}
    return served + sorted(declared - set(served))


def _selectors(state: State) -> Iterator[Offence]:
    for pair in combinations(workloads_in(state), 2):
        for one, other in (pair, pair[::-1]):
            if selects(one["spec"]["selector"], labels_of(other["spec"]["template"])):
                seen = f"the selector of {name_of(one)} matches the pods of {name_of(other)}"
                yield Offence(f"selector-{stable_name(one)}", seen, allowed=_SETTLING_SECONDS)


PORTS_ARE_DISTINCT = none_of(
    "no two listeners share a port", lambda state: {each.name: each.seen for each in _listeners(state)}
)
NO_COLLISIONS = Invariant(
    "no-collisions",
    "Two listeners MUST NOT share a port, nor a selector match another workload's pods.",
    _collisions,
    applies=lambda history: any(history.ours(POD, DAEMON_SET, DEPLOYMENT)),
)
