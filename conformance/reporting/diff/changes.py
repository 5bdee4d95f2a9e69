"""Finds how the facts of two runs differ, and lists each difference once."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from conformance.oracles.snapshots import Path, general_title, kind_in, spelled
from conformance.reporting.diff.facts import CHART, FIELDS, HOOK, ORDER, RESTARTS, RIGHTS, Facts
from conformance.reporting.diff.states import SavedState

SECTIONS = {
    "rights": "Rights",
    "selectors": "Selectors",
    "driver": "What restarts a driver",
    "workloads": "Workloads and their scripts",
    "status": "Status",
    "labels": "Labels of nodes and namespaces",
    "objects": "Other objects",
    "requests": "Requests and restarts",
    "fields": "Fields of the CRDs",
    "defaults": "Defaults of the chart",
}
REQUESTS, RUNS = "Requests", "Runs"
_ROLES = ("Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding", "SecurityContextConstraints")
_WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job", "ConfigMap", HOOK)
_SELECTORS = {"selector", "nodeSelector", "affinity"}
_A_DRIVER = re.compile(r"DaemonSet nvidia-(gpu-driver|driver|vgpu-manager)")
_CONTAINERS = ("containers", "initContainers")
_INPUTS_FOR_A_REQUEST = 2  # one that shows only once may have come from a timer or a retry


class Part(dict[Path, Any]):
    """A whole subtree that only one side has."""


class Difference(NamedTuple):
    title: str
    path: Path
    old: Any  # None if it is absent
    new: Any


@dataclass
class Change:
    section: str
    path: Path  # in which a container is `[*]`
    old: Any
    new: Any
    places: dict[str, None] = field(default_factory=dict)  # the objects, each with its container
    inputs: dict[str, str] = field(default_factory=dict)  # the title of each that shows it

    @property
    def id(self) -> str:
        """Another change in the same place has another."""
        values = [sorted(side.items()) if isinstance(side, Part) else side for side in (self.old, self.new)]
        digest = sha256(json.dumps([sorted(self.places), self.path, values], sort_keys=True).encode()).hexdigest()
        return f"{self.section}/{digest[:10]}"


Side = Mapping[str, Sequence[SavedState]]  # by input


def changes_between(old: Side, new: Side) -> list[Change]:
    common = sorted(old.keys() & new.keys(), key=lambda key: (len(old[key][0].title), old[key][0].title, key))
    noise = {address for side in (old, new) for states in side.values() for address in states[0].noise}
    differ = _Differ()
    examples: dict[tuple[str, Path, bool, bool], tuple[Difference, dict[str, str]]] = {}
    for key in common:
        unsteady = [found for side in (old, new) for other in side[key][1:] for found in differ(side[key][0], other)]
        for found in differ(old[key][0], new[key][0]):
            is_noise = noise and f"{found.title} {spelled(found.path)}" in noise
            if not (is_noise or any(_overlap(found, other) for other in unsteady)):
                place = general_title(found.title), found.path, found.old is None, found.new is None
                examples.setdefault(place, (found, {}))[1][key] = old[key][0].title
    return merged([*examples.values(), *_of_requests(old, new, common)])


def merged(shown: Iterable[tuple[Difference, dict[str, str]]]) -> list[Change]:
    """The same difference in several objects or containers is one change."""
    changes: dict[str, Change] = {}
    for found, inputs in shown:
        at = next((at + 1 for at, key in enumerate(found.path[:-2]) if key in _CONTAINERS), 0)
        path = (*found.path[:at], "[*]", *found.path[at + 1 :]) if at else found.path
        section = _section(found)
        change = changes.setdefault(repr((section, path, found.old, found.new)), Change(section, path, *found[2:]))
        change.places[general_title(found.title) + (f" ({found.path[at].strip('[]')})" if at else "")] = None
        change.inputs |= inputs
    return sorted(
        changes.values(), key=lambda change: ([*SECTIONS].index(change.section), [*change.places], change.path)
    )


class _Differ:
    """Most objects are the same dict from one state to the next, so each pair is compared once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, int], list[Difference]] = {}

    def __call__(self, old: SavedState, new: SavedState) -> Iterator[Difference]:
        for title in sorted({*old.facts, *new.facts}):
            before, after = old.facts.get(title), new.facts.get(title)
            if (key := (title, id(before), id(after))) not in self._known:
                self._known[key] = [*_of_object(title, before, after)]
            for found in self._known[key]:
                if title != RESTARTS or (found.path[0] in old.facts and found.path[0] in new.facts):
                    yield found


def _of_object(title: str, old: Facts | None, new: Facts | None) -> Iterator[Difference]:
    if old is None or new is None:
        yield Difference(title, (), None if old is None else Part(old), None if new is None else Part(new))
        return
    if old == new:
        return
    for facts, others, is_new in ((old, new, False), (new, old, True)):
        present = {path[:length] for path in others for length in range(len(path) + 1)}
        parts = defaultdict[Path, Part](Part)
        for path in (path for path in facts if path not in others and path[-1] != ORDER):
            top = _top_of(path, present)
            parts[top][path[len(top) :]] = facts[path]
        for top, part in parts.items():
            value = part.get((), part)
            value = Part() if value is None else value  # a default of null
            yield Difference(title, top, None, value) if is_new else Difference(title, top, value, None)
    for path in (path for path in old if path in new and old[path] != new[path]):
        if path[-1] != ORDER or sorted(old[path]) == sorted(new[path]):
            yield Difference(title, path, *(Part() if side[path] is None else side[path] for side in (old, new)))


def _top_of(path: Path, present: set[Path]) -> Path:
    """The shortest start of the path that the other side lacks. Entries of a list stay apart, and rights together."""
    length = next((length for length in range(1, len(path)) if path[:length] not in present), len(path))
    is_a_list = path[length:] and path[length].startswith("[")
    return path[:1] if path[0] == RIGHTS else path[: length + bool(is_a_list)]


def _overlap(one: Difference, other: Difference) -> bool:
    shorter = min(len(one.path), len(other.path))
    return one.title == other.title and one.path[:shorter] == other.path[:shorter]


def _of_requests(old: Side, new: Side, common: Sequence[str]) -> Iterator[tuple[Difference, dict[str, str]]]:
    """Which input a request follows depends on timing, so only those count that one run never makes."""
    for side, other, values in ((old, new, (True, None)), (new, old, (None, True))):
        elsewhere = {request for states in other.values() for state in states for request in state.requests}
        inputs = defaultdict[str, dict[str, str]](dict)
        for state in (state for key in common for state in side[key]):
            for request in set(state.requests) - elsewhere:
                inputs[request][state.input] = state.title
        for request in sorted(request for request in inputs if len(inputs[request]) >= _INPUTS_FOR_A_REQUEST):
            yield Difference(REQUESTS, (request,), *values), inputs[request]


def _section(found: Difference) -> str:
    kind, path = kind_in(found.title), found.path
    if kind in (CHART, FIELDS):
        return "defaults" if kind == CHART else "fields"
    if kind in (RESTARTS, REQUESTS):
        return "driver" if _A_DRIVER.match(path[0]) else "requests"
    if (kind in _ROLES or found.title.split()[1:2] in ([role] for role in _ROLES)) and path[:1] != ("metadata",):
        return "rights"
    if kind == RUNS or path[:1] == ("status",):
        return "status"
    if _SELECTORS.intersection(path):
        return "selectors"
    if _A_DRIVER.match(found.title) and path[:2] in ((), ("spec", "template")):
        return "driver"
    return "workloads" if kind in _WORKLOADS else "labels" if kind in ("Node", "Namespace") else "objects"
