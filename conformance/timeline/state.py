"""The cluster as of one point in the record."""

from collections import defaultdict
from typing import Any

from conformance.clusters.cluster import NAMESPACE
from conformance.errors import Inconclusive
from conformance.kube.api import Kind, Object

Entry = dict[str, Any]


class State:
    def __init__(self, namespace: str = NAMESPACE) -> None:
        self.namespace = namespace  # of the target
        self._objects: defaultdict[str, dict[tuple[str, str], Object]] = defaultdict(dict)
        self.observations: dict[str, Any] = {}

    def apply(self, entry: Entry) -> None:
        if entry["type"] == "observation":
            self.observations[entry["name"]] = entry["value"]
        elif entry["type"] == "object":
            changed = entry["object"]
            if entry["change"] == "DELETED":
                self.forget(changed)
            else:
                self._objects[changed["kind"]][_key(changed)] = changed

    def forget(self, found: Object) -> None:
        self._objects[found["kind"]].pop(_key(found), None)

    def find(self, kind: Kind, namespace: str, name: str) -> Object | None:
        return self._objects[kind.name].get((namespace, name))

    def all(self, kind: Kind, namespace: str | None = None) -> list[Object]:
        return [each for key, each in sorted(self._objects[kind.name].items()) if namespace in (None, key[0])]

    def ours(self, kind: Kind) -> list[Object]:
        return self.all(kind, self.namespace)

    def everything(self) -> list[Object]:
        return [each for of_one_kind in self._objects.values() for each in of_one_kind.values()]

    def copy(self) -> "State":
        twin = State(self.namespace)
        twin._objects.update({kind: dict(objects) for kind, objects in self._objects.items()})
        twin.observations = dict(self.observations)
        return twin


def apply_whole(state: State, entry: Entry) -> None:
    """Raises Inconclusive at a gap, after which no state is known."""
    if entry["type"] == "gap":
        raise Inconclusive(f"the record has a gap: {entry['reason']}")
    state.apply(entry)


def _key(found: Object) -> tuple[str, str]:
    return found["metadata"].get("namespace", ""), found["metadata"]["name"]


def version_of(changed: Object) -> int:
    """With one etcd, resource versions order the writes of all kinds, which separate watches do not."""
    return int(changed["metadata"]["resourceVersion"])
