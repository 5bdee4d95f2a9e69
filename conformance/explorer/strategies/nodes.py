"""`nodes`: labels, taints, nodes that come and go, and several instances of a resource over them."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice, permutations

from conformance.explorer.coverage import Covered
from conformance.explorer.search import Search
from conformance.explorer.steps import create, edit_spec, restart, undo, value_at
from conformance.explorer.strategies.fields import leaves_of
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import Leaf, samples, token
from conformance.faults.operations import Operation
from conformance.faults.patches import patched
from conformance.kube.api import Object
from conformance.kube.objects import labels_of
from conformance.oracles.snapshots import kind_in
from conformance.targets.values import nested

_NODE = 1  # the first holds the target's own pod more often
_HOSTNAME = "kubernetes.io/hostname"
_OF_KUBERNETES = ("kubernetes.io/", "beta.kubernetes.io/", "node-role.kubernetes.io/")


def explore_nodes(search: Search, part: Part) -> None:
    """After each change the target is restarted. If that changes anything, it had missed something."""
    for number, change in enumerate(node_changes(search)):
        if number % part.count == part.number:
            search.attempt(change, *([restart()] if _is_read(search, change) else []))
    if part.number == 0:
        with search.within(*part.survey.all_on):
            for change in _of_read_labels(search, "labels_of_modes"):
                search.attempt(change, restart())
    else:
        _explore_pools(search)


def _explore_pools(search: Search) -> None:
    """A node moves to a pool of its own, then the other follows. Then the same where no new pod can be scheduled."""
    entries = search.profile.cluster.get("labels_of_pools", ())
    modes = [
        edit_spec(search.kind, change) for entry in entries if (change := entry.get("also_with", {}).get(search.kind))
    ]
    for context in ((), *([mode] for mode in modes)):
        with search.within(*context):
            for change in _of_read_labels(search, "labels_of_pools"):
                search.attempt(change, Operation(change.name, {**change.parameters, "node": 0}), restart())
            taints = [Operation("taint-node", {"node": node}) for node in range(2)]
            search.attempt(*taints, *islice(_of_read_labels(search, "labels_of_pools"), 1), restart())


def explore_instances(search: Search, part: Part) -> None:
    """Each ordered pair of changes to the resources, of which the first is then taken back."""
    for one, other in permutations(instance_changes(search), 2):
        search.attempt(one, other, *([restart()] if one.name == "delete-object" else [undo(one), restart()]))
    if not _selects_nodes(search):
        return
    first, second = ({_HOSTNAME: node} for node in search.player.observer.operator.cluster.nodes[:2])
    search.attempt(
        _further(search, "first", first), _further(search, "second", second), _reselect(search, "second", first)
    )
    for pools in ([], [*islice(_of_read_labels(search, "labels_of_pools"), 1)]):
        deletion = Operation("delete-object", {"kind": search.kind, "name": "shrinking"})
        shrinking = _further(search, "shrinking", None), _reselect(search, "shrinking", first)
        search.attempt(*pools, *shrinking, deletion, undo(deletion))
    for leaf in (leaf for leaf in leaves_of(search) if _is_immutable(leaf)):
        for sample in (sample for sample in samples(leaf, value_at(search.spec, leaf.path)) if sample.value):
            outcome = search.attempt(_further(search, "first", first, nested(leaf.path, sample.value)))
            if outcome.has_effect:
                search.cover(Covered("field", ".".join((search.kind, *leaf.path)), "effect"))


def node_changes(search: Search) -> Iterator[Operation]:
    yield from _of_read_labels(search, "labels")
    yield from islice(_of_read_labels(search, "labels_of_pools"), 1)
    cluster = search.player.observer.operator.cluster
    given = cluster.shape.pool_of(_NODE).node_labels
    for key, value in labels_of(search.snapshot.objects[f"Node {cluster.nodes[_NODE]}"].content).items():
        if key in given:
            yield relabel({key: None})
            yield Operation("flap-node-label", {"label": key, "node": _NODE})
        elif not key.startswith(_OF_KUBERNETES):  # the target's own
            yield relabel({key: None})
            yield relabel({key: "false" if value == "true" else token((key,))})
    yield from (Operation("taint-node", {"effect": effect, "node": _NODE}) for effect in ("NoSchedule", "NoExecute"))
    yield from (Operation(name, {"node": _NODE}) for name in ("remove-node", "reboot-node"))
    yield Operation("add-node")


def instance_changes(search: Search) -> list[Operation]:
    """Further instances of the resource, on one node or all, and the deletion of the installed one."""
    examples = search.profile.cluster.get("instances", {}).get("examples", ())
    installed = set(map(kind_in, search.snapshot.specs))
    changes = [
        _instance(search, **example) for example in examples if example["kind"] in search.schemas.keys() - installed
    ]
    for title in (title for title in search.snapshot.specs if kind_in(title) == search.kind):
        changes += [_instance(search, search.kind, "twin", search.spec)]
        changes += [Operation("delete-object", {"kind": search.kind, "name": title.partition(" ")[2]})]
    if _selects_nodes(search):
        first = {_HOSTNAME: search.player.observer.operator.cluster.nodes[0]}
        changes += [_further(search, "first", first), _further(search, "everywhere", None)]
    return changes


def _instance(search: Search, kind: str, name: str, spec: object) -> Operation:
    return create(search.player.observer.kinds[kind].api_version, kind, name, spec=spec)


def _further(search: Search, name: str, selector: Object | None, change: Object | None = None) -> Operation:
    unlike = search.profile.cluster.get("instances", {}).get("unlike_the_installed", {})
    spec = reduce(patched, [unlike, {"nodeSelector": selector}, change or {}], search.spec)
    return _instance(search, search.kind, name, spec)


def _reselect(search: Search, name: str, selector: Object) -> Operation:
    return Operation("edit-object", {"kind": search.kind, "name": name, "change": {"spec": {"nodeSelector": selector}}})


def _selects_nodes(search: Search) -> bool:
    return "nodeSelector" in search.schemas.get(search.kind, {}).get("properties", ())


def _is_immutable(leaf: Leaf) -> bool:
    return any("oldSelf" in rule["rule"] for rule in leaf.schema.get("x-kubernetes-validations", ()))


def _of_read_labels(search: Search, key: str) -> Iterator[Operation]:
    for entry in search.profile.cluster.get(key, ()):
        yield from map(relabel, entry["changes"])


def _is_read(search: Search, change: Operation) -> bool:
    """A restart takes time, so the many labels that the target only writes get one on removal alone."""
    labels = change.parameters.get("labels", {})
    is_listed = any(change in _of_read_labels(search, key) for key in ("labels", "labels_of_pools"))
    return is_listed or not any(labels.values())


def relabel(labels: dict[str, str | None]) -> Operation:
    return Operation("relabel-node", {"labels": labels, "node": _NODE})
