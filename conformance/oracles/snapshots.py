"""All that the target has made, without what differs between two equal installations."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from conformance.kube.api import Object

FORMAT = 1
Path = tuple[str, ...]  # an entry of a list is `[its name]`, or `[its index]` if it has none
WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job")
_NAMING_KEYS = ("mountPath", "name", "key")
_FREE_TEXT = ("data", "stringData", "binaryData")
_MAX_SHOWN = 120


@dataclass(frozen=True)
class Made:
    """One object. A node has only its labels and annotations, and a resource only what its status comes to."""

    uid: str
    content: Object

    @cached_property
    def leaves(self) -> dict[Path, Any]:
        return dict(flattened(self.content))


@dataclass(frozen=True)
class Snapshot:
    objects: Mapping[str, Made]  # by "KIND NAME"
    specs: Mapping[str, Object] = field(default_factory=dict)  # of the target's resources, likewise
    refusals: Mapping[str, str] = field(default_factory=dict)  # why a resource is not rolled out
    others: Collection[tuple[str, str]] = ()  # the kind and name of each object that the target did not make
    pods: Mapping[tuple[str, str], str] = field(default_factory=dict)  # the uid for each DaemonSet and node
    unready: tuple[str, ...] = ()  # what has not converged
    overstated: Mapping[str, str] = field(default_factory=dict)  # ready resources, each with what contradicts that
    doubled: tuple[str, ...] = ()  # the containers that two DaemonSets run on one node
    is_held_up: bool = False  # by something that the cluster lacks, or by a rollout that waits for an administrator

    @property
    def workloads(self) -> dict[str, Made]:
        return {title: made for title, made in self.objects.items() if kind_in(title) in WORKLOADS}

    def saved(self) -> Object:
        return {
            "format": FORMAT,
            "objects": {title: made.content for title, made in self.objects.items()},
            "specs": self.specs,
            "refusals": self.refusals,
            "unready": self.unready,
        }


class Difference(NamedTuple):
    title: str
    path: Path  # empty if the whole object came or went
    old: Any
    new: Any

    @property
    def place(self) -> str:
        """Where it is, in words that are the same for every workload and container."""
        kind, path = kind_in(self.title), self.path
        if kind in WORKLOADS and path[:3] == ("spec", "template", "spec"):
            is_in_container = path[3] in ("containers", "initContainers")
            return f"the containers' {''.join(path[5:6]) or 'list'}" if is_in_container else f"the pods' {path[3]}"
        if kind in WORKLOADS and path[:3] == ("spec", "template", "metadata"):
            return f"the pods' {path[3]}"
        return f"the {'workload' if kind in WORKLOADS else kind}'s {''.join(path[1:2] or path) or 'existence'}"

    def __str__(self) -> str:
        if not self.path:
            return f"the {self.title} is {'extra' if self.old is None else 'missing'}"
        where = f"{spelled(self.path).removeprefix('spec.template.')} of the {self.title}"
        if self.path[0] in _FREE_TEXT:
            return f"{where} differs"
        if self.new is None:
            return f"{where} is missing"
        return f"{where} is {_shown(self.new)}" + ("" if self.old is None else f", not {_shown(self.old)}")


def differences(old: Snapshot, new: Snapshot) -> list[Difference]:
    found = []
    for title in sorted({*old.objects, *new.objects}):
        before, after = old.objects.get(title), new.objects.get(title)
        if before is None or after is None:
            found.append(Difference(title, (), before and before.content, after and after.content))
        elif before is not after and before.content != after.content:
            paths = sorted({*before.leaves, *after.leaves})
            pairs = ((path, before.leaves.get(path), after.leaves.get(path)) for path in paths)
            found += [Difference(title, path, one, other) for path, one, other in pairs if one != other]
    return found


def remade(old: Snapshot, new: Snapshot) -> list[str]:
    """The objects that were deleted and made again."""
    return [title for title, made in new.objects.items() if made.uid != old.objects.get(title, made).uid]


def by_title(found: Collection[Difference]) -> dict[str, list[Difference]]:
    grouped = defaultdict(list)
    for difference in found:
        grouped[difference.title].append(difference)
    return grouped


def flattened(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flattened(inner, (*path, key))
    elif isinstance(value, list):
        seen: set[str] = set()
        for index, entry in enumerate(value):
            names = (entry.get(key) for key in _NAMING_KEYS) if isinstance(entry, dict) else ()
            name = str(next(filter(None, names), index))
            name += f" {index}" * (name in seen)
            seen.add(name)
            yield from flattened(entry, (*path, f"[{name}]"))
    elif value is not None:
        yield path, value


def spelled(path: Path) -> str:
    return ".".join(path).replace(".[", "[")


def kind_in(title: str) -> str:
    return title.partition(" ")[0]


def general_title(title: str) -> str:
    return "Node" if kind_in(title) == "Node" else without_pools(title)


def without_pools(text: str) -> str:
    """The names in it are the same whichever resource, system or kernel an object was made for."""
    return re.sub(r"-[a-z]*\d+(\.\d[-\w.]*|(?![-\w]))", "", re.sub(r"-of-[-\w]+", "", text))


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= _MAX_SHOWN else "something long"  # a part of a credential could not be masked
