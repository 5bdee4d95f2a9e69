"""Waits until the target has reacted, and collects what the oracles need."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from conformance.clusters.simulated.provider import SimulatedCluster
from conformance.errors import Inconclusive
from conformance.kube.api import NODE, Object
from conformance.kube.objects import name_of, owners_of
from conformance.kube.served_kinds import served_kinds
from conformance.oracles.convergence import await_reaction
from conformance.oracles.snapshots import Snapshot
from conformance.oracles.snapshotting import DERIVED, Snapshotter
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.rollouts import activity
from conformance.targets.profile import profile_of
from conformance.timeline.checks import Check, Finding
from conformance.timeline.requests import request_of
from conformance.timeline.state import State

_ALWAYS = Check("", lambda _: Finding(True, ""))
_QUIET, _QUIET_BEFORE_A_RETRY, _QUIET_AFTER_A_START, _AT_MOST = 0.06, 0.25, 0.6, 20.0  # seconds
_FURTHER_LOOKS = 4
_COLLECTION_SECONDS = 45  # the garbage collector learns of new CRDs only every 30 s
_COLLECTORS_FINALIZERS = {"orphan", "foregroundDeletion"}
_POD_SECONDS = 0.05


@dataclass(frozen=True)
class Sighting:
    snapshot: Snapshot
    requests: list[Object]
    panics: list[str]
    is_at_rest: bool


class Observer:
    def __init__(self, operator: Installation) -> None:
        cluster, target = operator.cluster, operator.target
        self.operator, self.profile, self.awaits_pods = operator, profile_of(target.is_dra_chart), True
        self.simulation = cluster if isinstance(cluster, SimulatedCluster) else None
        kinds = [kind for kind in served_kinds(cluster.api) if kind.name not in DERIVED]
        operator.timeline.watch(kinds)
        self.kinds = {kind.name: kind for kind in kinds}
        self._by_collection = {kind.path(): kind for kind in kinds}
        self.schemas = target.schemas
        self._snapshotter = Snapshotter(self.profile, kinds, self.schemas)
        self._audit_offset = self._entries_read = 0
        if self.simulation:
            operator.timeline.is_kept_current = True
            self.simulation.command("configure", pod_seconds=_POD_SECONDS)

    def await_pods(self, awaits_pods: bool) -> None:
        """If not, a simulated cluster does not even make them, which is quicker."""
        if self.simulation and awaits_pods != self.awaits_pods:
            self.simulation.command("pause_controllers", paused=not awaits_pods)
        self.awaits_pods = awaits_pods

    @contextmanager
    def making_pods(self) -> Iterator[None]:
        """Kubernetes' controllers run during the block, as a restart of the target or a deletion needs."""
        awaits_pods = self.awaits_pods
        if not awaits_pods:  # a driver upgrade that waits for its pod may hold the only node that the target can run on
            cordoned = [node for node in self.operator.timeline.state.all(NODE) if node["spec"].get("unschedulable")]
            for node in cordoned:
                self.operator.cluster.api.patch(NODE, "", name_of(node), {"spec": {"unschedulable": None}})
        self.await_pods(True)
        try:
            yield
        finally:
            self.await_pods(awaits_pods)

    def look_after(self, seconds: float) -> Sighting:
        """A controller's timers cannot be seen, so there is nothing to wait on."""
        time.sleep(seconds)
        return self.look()

    def look(self, after_a_start: bool = False) -> Sighting:
        """A target that has just started waits for its caches without a sign of life."""
        is_at_rest = self._settle(_QUIET_AFTER_A_START if after_a_start else _QUIET)
        timeline = self.operator.timeline
        if self._has_garbage(timeline.state):
            with self.making_pods():
                timeline.reaches(
                    Check("", lambda state: Finding(not self._has_garbage(state), "")), _COLLECTION_SECONDS
                )
                is_at_rest = self._settle(_QUIET_BEFORE_A_RETRY)
        requests = self._new_requests()
        latest = requests
        for _ in range(_FURTHER_LOOKS if self.simulation else 0):
            if any(map(_is_followed_by_a_wait, latest)):
                is_at_rest, latest = self._settle(_QUIET_BEFORE_A_RETRY), self._new_requests()
                requests = requests + latest
        self._snapshotter.note(requests)
        snapshot = self.current()
        entries, self._entries_read = timeline.entries[self._entries_read :], len(timeline.entries)
        return Sighting(
            snapshot, requests, [entry["line"] for entry in entries if entry["type"] == "panic"], is_at_rest
        )

    def current(self) -> Snapshot:
        """Without waiting."""
        return self._snapshotter.take(self.operator.timeline.state, self.awaits_pods)

    @property
    def is_ready(self) -> bool:
        """With its pods, whether or not they are awaited."""
        return not self._snapshotter.take(self.operator.timeline.state, awaits_pods=True).unready

    def _has_garbage(self, state: State) -> bool:
        """Objects that Kubernetes is still going to remove, or to release."""
        found = [entry for entry in state.everything() if entry["kind"] not in DERIVED]
        uids = {entry["metadata"]["uid"] for entry in found}
        return any(
            not _COLLECTORS_FINALIZERS.isdisjoint(entry["metadata"].get("finalizers", ()))
            or any(owner["kind"] in self.schemas and owner["uid"] not in uids for owner in owners_of(entry))
            for entry in found
        )

    def _settle(self, quiet: float) -> bool:
        timeline = self.operator.timeline
        if not self.simulation:
            await_reaction(self.operator)
            if self.awaits_pods:
                timeline.reaches(timeline.at_rest(_ALWAYS, activity), timeline.deadlines.reaction)
            timeline.catch_up()
            return True
        answer = self.simulation.command("settle", quiet=quiet, within=_AT_MOST)
        for collection, version in answer["versions"].items():
            if kind := self._by_collection.get(collection):
                timeline.written(kind, {"metadata": {"resourceVersion": version}})
        return bool(answer["at_rest"])

    def _new_requests(self) -> list[Object]:
        if (log := self.operator.cluster.audit_log(self._audit_offset)) is None:
            raise Inconclusive("the cluster keeps no audit log; start another")
        whole = log[: log.rfind(b"\n") + 1]
        self._audit_offset += len(whole)
        return [request_of(json.loads(line)) for line in whole.splitlines()]


def _is_followed_by_a_wait(request: Object) -> bool:
    """Clients sleep while a new cache fills, and before they try again after a conflict."""
    is_conflict = request["code"] == 409 and request["verb"] != "create"
    return bool(request["verb"] == "watch" or is_conflict or request["code"] in (429, 500, 503))
