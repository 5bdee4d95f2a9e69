"""Saves what the target has made whenever a case has seen it at rest, for `diff`."""

import json
import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from conformance.errors import Inconclusive
from conformance.kube.api import SECRET, Object
from conformance.kube.served_kinds import served_kinds
from conformance.oracles.convergence import await_reaction
from conformance.oracles.snapshots import Snapshot
from conformance.oracles.snapshotting import DERIVED, Snapshotter
from conformance.redaction import MARKER, MASK, Redactor
from conformance.reporting.diff.facts import FactFinder
from conformance.reporting.diff.states import RESTLESS, SavedState, StateWriter, kinds_of_request
from conformance.reporting.own_files import STATES
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.resources import resources_in
from conformance.targets.profile import profile_of
from conformance.timeline.fault_uses import fault_uses
from conformance.timeline.requests import request_of
from conformance.timeline.state import State


class StateSaver:
    """The user's values are masked. What the target's own files bring is not, so that a change of it can be read."""

    def __init__(self, operator: Installation, folder: Path) -> None:
        self.redactor, self._writer = Redactor(), StateWriter(folder / STATES)
        target, cluster = operator.target, operator.cluster
        self.redactor.learn_values(target.site_values)
        self.redactor.learn([*target.site_objects])
        self.redactor.publish(target.default_values)
        self._finder = FactFinder(self._masked, [*cluster.nodes, *cluster.spare_nodes])
        self._declared = self._finder.of_target(target, operator.timeline.state.ours(SECRET))

    def save(
        self,
        name: tuple[str, str],
        snapshots: tuple[Snapshot | None, Snapshot],
        requests: Iterable[Object],
        noise: Collection[str] = (),
    ) -> None:
        """`name` is the input with its title, and `snapshots` are from before and after it."""
        facts = self._declared | self._finder.of_snapshot(snapshots[1], snapshots[0])
        self._writer.add(SavedState(name[0], self._masked(name[1]), facts, kinds_of_request(requests), noise))

    def _masked(self, text: str) -> str:
        """A marker is the same on one machine only, and a baseline may come from another."""
        return MARKER.sub(MASK, self.redactor.text(text))


class RestingStates:
    """Of one case. It lists the objects, so that the timeline need not hold every kind."""

    def __init__(self, case_id: str, operator: Installation, folder: Path) -> None:
        self._case_id, self._operator, self._folder = case_id, operator, folder
        self._saver: StateSaver | None = None
        self._snapshots: list[Snapshot] = []
        self._requests: list[Object] = []
        self._audit_offset = 0

    def save(self, input_name: str = "") -> None:
        with suppress(Inconclusive):  # no verdict rests on it
            operator, state = self._operator, self._operator.timeline.state.copy()
            self._saver = saver = self._saver or StateSaver(operator, self._folder)
            saver.redactor.learn([*resources_in(state), *filter(_is_the_users, state.ours(SECRET))])
            requests = self._new_requests()
            before, after = [None, *self._snapshots][-1], self._snapshot(state)
            self._snapshots.append(after)
            faults = [use.begin["title"] for use in fault_uses(operator.timeline.entries) if use.ended_at == math.inf]
            title = self._case_id + "".join(f", while {title}" for title in faults[-1:])
            saver.save((input_name or f"{self._case_id} {len(self._snapshots)}", title), (before, after), requests)

    def save_if_restless(self) -> None:
        if not self._snapshots:
            self.save(RESTLESS)

    def save_the_install(self) -> None:
        """For a case that never waited for rest."""
        if not (self._snapshots or self._operator.timeline.has_failed):
            with suppress(Inconclusive):
                await_reaction(self._operator)
                self.save()

    def _new_requests(self) -> list[Object]:
        log = self._operator.cluster.audit_log(self._audit_offset) or b""
        whole = log[: log.rfind(b"\n") + 1]
        self._audit_offset += len(whole)
        requests = [request_of(json.loads(line)) for line in whole.splitlines()]
        self._requests += [request for request in requests if request["code"] == 201]
        return [request for request in requests if request["at"] >= self._operator.timeline.entries[0]["time"]]

    def _snapshot(self, state: State) -> Snapshot:
        api, target = self._operator.cluster.api, self._operator.target
        kinds = [kind for kind in served_kinds(api) if kind.name not in DERIVED]
        for kind in kinds:
            for found in api.get(kind)["items"]:
                typed = found | {"kind": kind.name, "apiVersion": kind.api_version}
                state.apply({"type": "object", "change": "EXISTING", "object": typed})
        snapshotter = Snapshotter(profile_of(target.is_dra_chart), kinds, target.schemas)
        snapshotter.note(self._requests)
        return snapshotter.take(state, awaits_pods=True)


def _is_the_users(secret: Object) -> bool:
    return not str(secret.get("type")).startswith("helm.sh/")
