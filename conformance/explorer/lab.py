"""One worker's cluster for trials. It is used again for as long as it provably returns to its baseline."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace

from conformance.errors import Inconclusive
from conformance.explorer.observer import Observer
from conformance.explorer.steps import restart
from conformance.explorer.trials import Stage
from conformance.kube.api import NODE
from conformance.kube.objects import name_of
from conformance.oracles.observations import address_of
from conformance.oracles.snapshots import Difference, Snapshot, by_title, differences, kind_in
from conformance.runner.own_environment import OwnEnvironment
from conformance.runner.own_testbed import OwnTestbed
from conformance.targets.installed.installation import Installation

_MOST_ENTRIES = 30_000  # of a record, which is kept in memory
_SIMULATED_ROLLOUT_SECONDS = 30
_LOOKS_FOR_A_BASELINE = 10


class Lab:
    def __init__(self, environment: OwnEnvironment) -> None:
        self.environment = environment
        self.noise: Collection[str] = ()
        self._open = ExitStack()
        self._present: tuple[Stage, Observer, Snapshot] | None = None

    def observer_at_baseline(self, stage: Stage) -> Observer:
        if self._present and self._present[0] == stage:
            _, observer, baseline = self._present
            if len(observer.operator.timeline.entries) < _MOST_ENTRIES and self.returns_to(observer, baseline):
                return observer
        self.close()
        testbed = OwnTestbed(self.environment)
        self._open.callback(testbed.stop)
        observer = prepared(self._open.enter_context(testbed.brought_up(stage.setup)), stage.awaits_pods)
        self._present = stage, observer, observer.current()
        return observer

    def returns_to(self, observer: Observer, wanted: Snapshot) -> bool:
        """What the target has left behind is removed. If that is not enough, the target is restarted."""
        with suppress(Inconclusive):
            if not (found := self._deviations(observer, wanted)):
                return True
            for title, of_one_object in by_title(found).items():
                _put_back(observer, title, of_one_object)
            if not self._deviations(observer, wanted):
                return True
            with observer.making_pods(), restart().on(observer.operator):
                pass
            observer.look(after_a_start=True)
            return not self._deviations(observer, wanted)
        return False

    def close(self) -> None:
        self._present = None
        self._open.close()

    def _deviations(self, observer: Observer, wanted: Snapshot) -> list[Difference]:
        snapshot = observer.look().snapshot if wanted.unready else _once_ready(observer)
        operator = observer.operator
        if not (wanted.unready or operator.controller.is_running.look(operator.timeline.state).holds):
            raise Inconclusive("the target's controller does not run, so nothing would have an effect")
        if snapshot.specs != wanted.specs:
            raise Inconclusive("a resource's spec is not as it was")
        found = [found for found in differences(wanted, snapshot) if address_of(found) not in self.noise]
        if snapshot.unready and not (wanted.unready or found):
            raise Inconclusive(snapshot.unready[0])
        return found


def prepared(operator: Installation, awaits_pods: bool) -> Observer:
    """Its observer, once the target has come to rest."""
    observer, timeline = Observer(operator), operator.timeline
    if observer.simulation:
        timeline.deadlines = replace(timeline.deadlines, rollout=_SIMULATED_ROLLOUT_SECONDS)
    elif not awaits_pods:
        timeline.deadlines = replace(timeline.deadlines, settle=timeline.deadlines.settle / 2)  # no pod has to start
    _once_ready(observer)
    observer.await_pods(awaits_pods)
    return observer


def _once_ready(observer: Observer) -> Snapshot:
    """Or once waiting cannot help, or has lasted long enough."""
    snapshot = observer.look().snapshot
    for _ in range(_LOOKS_FOR_A_BASELINE):
        if not snapshot.unready or snapshot.refusals or snapshot.is_held_up:
            break
        snapshot = observer.look_after(1).snapshot
    return snapshot


def _put_back(observer: Observer, title: str, found: list[Difference]) -> None:
    api, state = observer.operator.cluster.api, observer.operator.timeline.state
    kind, made = observer.kinds[kind_in(title)], observer.current().objects.get(title)
    for stored in state.all(kind) if made and kind.name not in observer.schemas else ():
        if made and stored["metadata"]["uid"] == made.uid:
            if kind == NODE or kind.name == "Namespace":
                for difference in (difference for difference in found if len(difference.path) == 3):
                    _, sort, key = difference.path
                    api.patch(kind, "", name_of(stored), {"metadata": {sort: {key: difference.old}}})
            elif "meta.helm.sh/release-name" not in made.content["metadata"]["annotations"]:
                api.delete(kind, stored["metadata"].get("namespace", ""), name_of(stored))
