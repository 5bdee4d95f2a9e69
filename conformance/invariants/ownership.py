"""Things that may have only one owner."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from conformance.clusters.api import DAEMON_SET, NODE, POD, RESOURCE_CLAIM, Object
from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence, lasting
from conformance.targets.compute_domains import DOMAIN_LABEL
from conformance.targets.driver import is_driver
from conformance.targets.nodes import gpu_nodes
from conformance.targets.pod_status import is_terminating, is_up, labels_of, name_of, node_of, would_run_on
from conformance.timeline.state import State

_HANDOVER_SECONDS = 10
_SKEW_SECONDS = 2  # between two watches


def _look(state: State) -> Iterator[Offence]:
    daemon_sets = [each for each in state.ours(DAEMON_SET) if not is_terminating(each)]
    drivers = [
        (name_of(node), name_of(each))
        for each in daemon_sets
        for node in gpu_nodes(state)
        if is_driver(template := each["spec"]["template"]) and would_run_on(template, node)
    ]
    yield from _shared("driver-daemonsets", "is the aim of", drivers, _HANDOVER_SECONDS)
    running = [(node_of(pod), name_of(pod)) for pod in state.ours(POD) if is_driver(pod) and is_up(pod)]
    yield from _shared("driver-pods", "runs", running, _HANDOVER_SECONDS)
    daemons = [
        (labels_of(each)[DOMAIN_LABEL], name_of(each)) for each in daemon_sets if DOMAIN_LABEL in labels_of(each)
    ]
    yield from _shared("compute-domain-daemons", "is the ComputeDomain of", daemons, _SKEW_SECONDS)
    yield from _shared("gpu", "is allocated to", _allocations(state), _SKEW_SECONDS)


def _allocations(state: State) -> Iterator[tuple[str, str]]:
    return ((gpu, name_of(claim)) for claim in state.all(RESOURCE_CLAIM) for gpu in _gpus_of(claim))


def _gpus_of(claim: Object) -> Iterator[str]:
    for result in claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", []):
        if result["driver"] == "gpu.nvidia.com" and not (result.get("adminAccess") or result.get("shareID")):
            yield f"{result['pool']}/{result['device']}"


def _shared(name: str, relation: str, holdings: Iterable[tuple[str, str]], seconds: float) -> Iterator[Offence]:
    owners = defaultdict(list)
    for thing, owner in holdings:
        owners[thing].append(owner)
    for thing, several in owners.items():
        if several[1:]:
            yield Offence(name, f"{thing} {relation} {' and '.join(several)}", subject=thing, allowed=seconds)


def _has_an_owner(history: History) -> bool:
    return (
        any(is_driver(ds["spec"]["template"]) or DOMAIN_LABEL in labels_of(ds) for ds in history.ours(DAEMON_SET))
        or any(map(is_driver, history.ours(POD)))
        or any(any(_gpus_of(claim)) for claim in history.versions(RESOURCE_CLAIM))
    )


SINGLE_OWNER = Invariant(
    "single-owner",
    "A node MUST have one driver, a ComputeDomain one DaemonSet, and a GPU one claim.",
    lambda history: lasting(history, (POD, NODE, DAEMON_SET, RESOURCE_CLAIM), _look),
    applies=_has_an_owner,
)
