"""A saved timeline, in the order in which things happened."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, NODE, POD, Kind, Object
from conformance.kube.objects import all_statuses, is_terminating, is_up, runs
from conformance.targets.nvidia.nodes import has_gpus
from conformance.targets.nvidia.operator_pods import controller_pods
from conformance.targets.setups import NAMESPACE, Feature
from conformance.timeline.fault_uses import FaultUse, fault_uses
from conformance.timeline.state import Entry, State

Span = tuple[float, float]
RESOURCES = tuple(feature.kind for feature in Feature)
MODULE = "kernel module"
_TAKEOVER_SECONDS = 25  # for a new operator to get the lease of the last


def moment_of(entry: Entry) -> float:
    """When it happened. What comes from a log is entered later than that."""
    return float(entry["at" if "at" in entry else "time"])


class Change(NamedTuple):
    """A change to an object, or with the kind MODULE to the kernel module that the observation `name` is about."""

    entry: Entry
    kind: str
    name: str
    now: Object | None  # None once it is deleted


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        whole = next((entries[:at] for at, entry in enumerate(entries) if entry["type"] == "gap"), entries)
        comparisons = [entry for entry in entries[len(whole) :] if entry["type"] == "compared"]
        self._gap = entries[len(whole)] if len(whole) < len(entries) else None
        if self._gap and "since" in self._gap:  # a gap is noticed later than it begins
            whole = [entry for entry in whole if entry["time"] <= self._gap["since"] or entry["type"] == "start"]
        self.entries = sorted([*whole, *comparisons], key=moment_of)
        self._by_type: defaultdict[str, list[Entry]] = defaultdict(list)
        self._versions: defaultdict[str, list[Object]] = defaultdict(list)
        for entry in self.entries:
            self._by_type[entry["type"]].append(entry)
            if entry["type"] == "object":
                self._versions[entry["object"]["kind"]].append(entry["object"])
        self.namespace: str = next((start.get("namespace", NAMESPACE) for start in self.of_type("start")), NAMESPACE)
        self.end = max(map(moment_of, whole), default=0.0)

    def of_type(self, entry_type: str) -> list[Entry]:
        return self._by_type[entry_type]

    def versions(self, *kinds: Kind) -> Iterator[Object]:
        """Every recorded version of the objects of those kinds."""
        return (version for kind in kinds for version in self._versions[kind.name])

    def ours(self, *kinds: Kind) -> Iterator[Object]:
        """Every recorded version of the objects of those kinds in the target's namespace."""
        return (version for version in self.versions(*kinds) if version["metadata"].get("namespace") == self.namespace)

    @cached_property
    def flaw(self) -> str:
        """Why the absence of an offence proves nothing, if that is so."""
        if self._gap:
            return f"the record has a gap: {self._gap.get('reason') or 'a watch ended'}"
        if not (self.of_type("start") and self.of_type("end")):
            return "the record is cut short"
        if not self.of_type("witnessed"):
            return "the record lacks what the logs and the nodes say about the scenario"
        if not (any(self.ours(POD, DEPLOYMENT, DAEMON_SET)) or any(self.versions(*RESOURCES))):
            return f"the record shows no pod, workload or resource of the target in the namespace {self.namespace}"
        return ""

    @cached_property
    def has_run_a_container(self) -> bool:
        statuses = (status for pod in self.ours(POD) if "status" in pod for status in all_statuses(pod))
        return any("containerID" in status or status.get("state", {}).keys() - {"waiting"} for status in statuses)

    def replay(self, kinds: Collection[Kind], with_modules: bool = False, everywhere: bool = False) -> Iterator[Change]:
        """Each change to those kinds. Pods and workloads count only in the target's namespace, unless `everywhere`."""
        names = {kind.name for kind in kinds} | ({MODULE} if with_modules else set())
        return (change for change in (self._all_changes if everywhere else self._changes) if change.kind in names)

    @cached_property
    def _changes(self) -> list[Change]:
        confined = (POD.name, DAEMON_SET.name, DEPLOYMENT.name)
        return [
            change
            for change in self._all_changes
            if change.kind not in confined or change.entry["object"]["metadata"].get("namespace") == self.namespace
        ]

    @cached_property
    def _all_changes(self) -> list[Change]:
        changes = []
        for entry in self.entries:
            if entry["type"] == "observation" and "at" in entry:
                changes.append(Change(entry, MODULE, entry["name"], entry["value"]))
            elif entry["type"] == "object":
                changed = entry["object"]
                now = None if entry["change"] == "DELETED" else changed
                changes.append(Change(entry, changed["kind"], changed["metadata"]["name"], now))
        return changes

    def gpu_node(self, change: Change) -> Object | None:
        """The node after a change to it, if it is there and has GPUs."""
        return change.now if change.now and self.has_gpus(change.now) else None

    def has_gpus(self, node: Object) -> bool:
        return id(node) in self._with_gpus

    @cached_property
    def _with_gpus(self) -> set[int]:
        """Caches which nodes have GPUs: several invariants ask, and it takes a search of all labels."""
        return {id(node) for node in self.versions(NODE) if has_gpus(node)}

    def reaction_time(self, span: Span) -> float:
        """The seconds that the operator needed to react, around that time."""
        return max((seconds for (begin, end), seconds in self._laps if begin <= span[1] and span[0] <= end), default=0)

    @cached_property
    def _laps(self) -> list[tuple[Span, float]]:
        """Each `pace` entry covers the time since the one before."""
        latencies = self.of_type("pace")
        spans = pairwise([-math.inf, *map(moment_of, latencies)])
        return [(span, float(latency["reaction_time"])) for span, latency in zip(spans, latencies, strict=True)]

    def suspensions(self, offence: str) -> list[Span]:
        """The times of the faults that excuse INVARIANT/OFFENCE."""
        return [
            (use.begin["time"], use.ended_at)
            for use in self._faults
            if any(fnmatchcase(offence, pattern) for pattern in use.begin.get("suspends", []))
        ]

    @cached_property
    def _faults(self) -> list[FaultUse]:
        return fault_uses(self.of_type("fault"))

    @cached_property
    def without_operator(self) -> list[Span]:
        """The times from the end of one operator until the next is in charge."""
        spans: list[Span] = []
        running: set[str] = set()
        operators = State(self.namespace)
        for change in self.replay([POD]):
            operators.apply(change.entry)
            pods = controller_pods(operators)
            if not any(pod is change.now for pod in pods):  # so that the state stays small
                operators.forget(change.entry["object"])
            pods = [pod for pod in pods if is_up(pod) and not is_terminating(pod)]
            now, moment = {run for pod in pods for run in runs(pod)}, moment_of(change.entry)
            if running - now:
                spans.append((moment, math.inf))
            if now and now != running:
                spans = [(begin, min(end, moment + _TAKEOVER_SECONDS)) for begin, end in spans]
            running = now
        return spans
