"""A cluster that is being recorded, and what has been installed on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.clusters.cluster import MAX_NODES, Cluster
from conformance.clusters.providers import attach
from conformance.clusters.simulated.provider import SimulatedCluster
from conformance.errors import Inconclusive
from conformance.kube.api import (
    DAEMON_SET,
    DEPLOYMENT,
    EVENT,
    NODE,
    POD,
    RESOURCE_CLAIM,
    RESOURCE_SLICE,
    SECRET,
    Kind,
    served,
)
from conformance.redaction import Redactor
from conformance.runner.kept import Baseline, Kept
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.nodes import module_journal, module_of
from conformance.targets.nvidia.reconcile_latency import ReconcileLatency
from conformance.targets.setups import Setup
from conformance.targets.sources.membership import Members
from conformance.targets.target import Target
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.logged_refusals import LoggedRefusals
from conformance.timeline.panics import Panics
from conformance.timeline.recorder import Recorder
from conformance.timeline.requests import Requests
from conformance.timeline.timeline import Timeline

_NAMESPACED = (DEPLOYMENT, DAEMON_SET, POD, EVENT)  # owners first
_IDLE_SECONDS = 0.4
UNSAVED = Path(os.devnull)


@dataclass
class RecordedCluster:
    setup: Setup
    cluster: Cluster
    recorder: Recorder
    requests: Requests | LoggedRefusals
    baseline: Baseline | None = None
    panics_since: float | None = None  # by default, all in the logs count
    latency: ReconcileLatency = field(init=False)
    panics: Panics = field(init=False)
    _completed_until: int = field(init=False, default=0)  # a position in the recorder's entries

    def __post_init__(self) -> None:
        self.latency = ReconcileLatency(self.cluster)
        self.panics = Panics(self.cluster.api, self.recorder, self.panics_since)
        self.panics.start()

    @classmethod
    def watching(
        cls, setup: Setup, cluster: Cluster, redactor: Redactor, has_a_past: bool = False
    ) -> "RecordedCluster":
        recorder = Recorder(cluster.api, redactor)
        since = recorder.now() if has_a_past else None
        _start(recorder, cluster, [SECRET])
        return cls(setup, cluster, recorder, Requests(cluster, recorder), panics_since=since)

    @classmethod
    def adopting(cls, setup: Setup, cluster: Cluster, redactor: Redactor) -> "RecordedCluster":
        """It reads no Secret, and no pod outside the target's namespace. It records only the target's workloads."""
        members = Members(cluster.api.get(DEPLOYMENT, cluster.namespace)["items"])
        recorder = Recorder(cluster.api, redactor, cluster.namespace, confined=_NAMESPACED, admits=members.admits)
        since = recorder.now()
        _start(recorder, cluster, [feature.kind for feature in setup.features])
        return cls(setup, cluster, recorder, LoggedRefusals(cluster, recorder), panics_since=since)

    @classmethod
    def resumed(cls, kept: Kept, redactor: Redactor) -> "RecordedCluster":
        recorded = cls.watching(kept.setup, attach(kept.shape, kept.handle), redactor, has_a_past=True)
        recorded.baseline = kept.baseline
        if kept.baseline:  # otherwise the chart may not even have installed
            recorded.recorder.watch([feature.kind for feature in kept.setup.features])
        return recorded

    def view(self, deadlines: Deadlines, timeline_file: Path = UNSAVED, target: Target | None = None) -> Installation:
        """Close its timeline afterwards."""
        timeline = Timeline(self.recorder, timeline_file, deadlines)
        timeline.reaction_time = self.latency.reaction_time
        timeline.looks_at_every_event = not self.cluster.is_own or self.cluster.shape.machines <= MAX_NODES
        if isinstance(cluster := self.cluster, SimulatedCluster) and not cluster.shape.real_time:
            timeline.is_idle = lambda: cluster.command("settle", quiet=_IDLE_SECONDS, within=2 * _IDLE_SECONDS)[
                "at_rest"
            ]
        return Installation(self.setup, self.cluster, timeline, target)

    def end_lap(self, timeline: Timeline) -> None:
        timeline.note("pace", reaction_time=self.latency.end_lap(timeline.state))

    @contextmanager
    def completing(self, timeline: Timeline) -> Iterator[None]:
        """Afterwards, add to the record what the audit log, the nodes and the operator say about the block."""
        since = self.recorder.now()
        if not self.cluster.is_own:  # the logs are followed from before the first timeline begins, and between two
            for entry in self.recorder.entries[self._completed_until :]:
                if entry["type"] in ("panic", "panic-origin"):
                    self.recorder.add(entry["type"], **{key: entry[key] for key in ("pod", "container", "line")})
        try:
            yield
        finally:
            with suppress(Inconclusive):  # the invariants notice what is missing
                self.requests.collect(since)
                for node in [*self.cluster.nodes, *self.cluster.spare_nodes] if self.cluster.is_own else ():
                    journal = module_journal(self.cluster, node)
                    earlier = [entry | {"at": since} for entry in journal if entry["at"] < since]
                    for entry in earlier[-1:] + journal[len(earlier) :]:
                        self.recorder.add("observation", name=module_of(node), at=entry.pop("at"), value=entry)
                self.recorder.catch_up()
                self.end_lap(timeline)
                for reason in self.panics.unread(may_break_off=self.cluster.is_own):
                    self.recorder.add("unread", what="logs", reason=reason)
                self.recorder.add("witnessed")
            self._completed_until = len(self.recorder.entries)


def _start(recorder: Recorder, cluster: Cluster, further: list[Kind]) -> None:
    slices = served(cluster.api, RESOURCE_SLICE)
    of_dra = [slices, replace(RESOURCE_CLAIM, api_version=slices.api_version)] if slices else []
    recorder.watch([NODE, *_NAMESPACED, *of_dra, *further])
