"""`nodes`: labels, taints, nodes that come and go, and several instances of a resource over them."""

from collections.abc import Iterator
from itertools import permutations

from conformance.explorer.search import Search
from conformance.explorer.steps import create, edit, restart, undo
from conformance.explorer.strategies.part import Part
from conformance.explorer.values import token
from conformance.faults.operations import Operation
from conformance.faults.patches import patched
from conformance.kube.objects import labels_of
from conformance.oracles.snapshots import kind_in

_NODE = 1  # the first holds the target's own pod more often
_HOSTNAME = "kubernetes.io/hostname"


def explore_nodes(search: Search, part: Part) -> None:
    """After each change the target is restarted. If that changes anything, it had missed something."""
    for number, change in enumerate(node_changes(search)):
        if number % part.count == part.number:
            search.attempt(change, restart()) if _is_read(search, change) else search.attempt(change)
    if part.number == 0:
        with search.within(*part.survey.all_on):
            for change in _of_read_labels(search, "labels_of_modes"):
                search.attempt(change, restart())
        taints = [Operation("taint-node", {"node": node}) for node in range(2)]
        search.attempt(*taints, restart())


def explore_instances(search: Search, part: Part) -> None:
    """Each ordered pair of changes to the resources, of which the first is then taken back."""
    for number, (first, second) in enumerate(permutations(range(len(instance_changes(search))), 2)):
        if number % part.count == part.number:
            changes = instance_changes(search)
            one, other = changes[first], changes[second]
            if one.name == other.name == "edit-spec" or {one.name, other.name} == {"edit-spec", "delete-object"}:
                continue
            search.attempt(one, other, *([restart()] if one.name == "delete-object" else [undo(one), restart()]))


def node_changes(search: Search) -> Iterator[Operation]:
    yield from _of_read_labels(search, "labels")
    cluster = search.player.observer.operator.cluster
    given = cluster.shape.pool_of(_NODE).node_labels
    for key, value in labels_of(search.snapshot.objects[f"Node {cluster.nodes[_NODE]}"].content).items():
        if key in given:
            yield _relabel({key: None})
            yield Operation("flap-node-label", {"label": key, "node": _NODE})
        elif not key.startswith(("kubernetes.io/", "node-role.kubernetes.io/")):  # the target's own
            yield _relabel({key: None})
            yield _relabel({key: "false" if value == "true" else token((key,))})
    yield from (Operation("taint-node", {"effect": effect, "node": _NODE}) for effect in ("NoSchedule", "NoExecute"))
    yield from (Operation(name, {"node": _NODE}) for name in ("remove-node", "reboot-node"))
    yield Operation("add-node")


def instance_changes(search: Search) -> list[Operation]:
    """Further instances of the resource, on some nodes or all, and changes to the installed one."""
    settings, nodes = search.profile.cluster.get("instances", {}), search.player.observer.operator.cluster.nodes

    def instance(kind: str, name: str, spec: object) -> Operation:
        return create(search.player.observer.kinds[kind].api_version, kind, name, spec=spec)

    changes = [instance(**example) for example in settings.get("examples", ()) if example["kind"] in search.schemas]
    for title, spec in search.snapshot.specs.items():
        if kind_in(title) == search.kind:
            changes += [instance(search.kind, "twin", spec)]
            changes += [Operation("delete-object", {"kind": search.kind, "name": title.partition(" ")[2]})]
            if "nodeSelector" in search.schemas[search.kind].get("properties", ()):
                further = patched(spec, settings.get("unlike_the_installed", {}))
                selectors = {"first": {_HOSTNAME: nodes[0]}, "everywhere": None}
                changes += [
                    instance(search.kind, name, patched(further, {"nodeSelector": chosen}))
                    for name, chosen in selectors.items()
                ]
                changes += [edit(search.kind, ("nodeSelector",), {_HOSTNAME: nodes[_NODE]})]
    return changes


def _of_read_labels(search: Search, key: str) -> Iterator[Operation]:
    for entry in search.profile.cluster.get(key, ()):
        yield from map(_relabel, entry["changes"])


def _is_read(search: Search, change: Operation) -> bool:
    """A restart takes time, so the many labels that the target only writes get one on removal alone."""
    labels = change.parameters.get("labels", {})
    return change in _of_read_labels(search, "labels") or not any(labels.values())


def _relabel(labels: dict[str, str | None]) -> Operation:
    return Operation("relabel-node", {"labels": labels, "node": _NODE})
