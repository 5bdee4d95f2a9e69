"""Takes steps on a cluster, and has the oracles judge each."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from conformance.config.plans import Heal
from conformance.errors import Inconclusive
from conformance.explorer.observer import Observer, Sighting
from conformance.explorer.quick_operations import Applied, QuickOperations
from conformance.explorer.steps import ARMED, LASTING_DISTURBANCES, MOMENTARY, Interpreter, Meaning, Step
from conformance.faults.fault import Fault
from conformance.faults.operations import Operation
from conformance.invariants.collisions import NO_COLLISIONS
from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant
from conformance.invariants.ownership import SINGLE_OWNER
from conformance.invariants.status import STATUS_TRUTH
from conformance.invariants.upgrade_limits import UPGRADE_LIMITS
from conformance.oracles.effect import without_effect
from conformance.oracles.judging import offences_in
from conformance.oracles.observations import Observation, Series, Sort
from conformance.oracles.offences import Offence, Oracle
from conformance.timeline.record import FORMAT
from conformance.timeline.state import State

_LOOK_AGAIN_SECONDS = 0.5
# The oracles cover what the other invariants judge: panics, refused requests and loops.
_INVARIANTS: list[tuple[Oracle, Invariant]] = [
    ("validity", STATUS_TRUTH),
    ("validity", UPGRADE_LIMITS),
    ("consistency", SINGLE_OWNER),
    ("consistency", NO_COLLISIONS),
]
_OF_AN_ORACLE = "selector-"  # `consistency` reports overlapping selectors itself


@dataclass(frozen=True)
class Patience:
    """In seconds. A controller may look again by itself after a while."""

    for_an_offence: float  # to go away
    for_convergence: float
    before_a_restart: float = 0  # so that the restart gets no credit for what would have happened anyway


@dataclass
class Player:
    observer: Observer
    patience: Patience
    waits_out: Callable[[Offence], bool]  # whether an offence is worth the patience
    peers: Mapping[str, Collection[str]] = field(default_factory=dict)
    noise: Collection[str] = ()
    quick: QuickOperations | None = None
    after_each_step: Callable[["Player"], None] = lambda _: None
    steps: list[Step] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    _in_force: list[tuple[Operation, Fault | Applied, Meaning]] = field(default_factory=list)

    @property
    def series(self) -> Series:
        return Series(self.observations, self.peers, self.noise, self.observer.operator.target.contracts)

    def begin(self) -> list[Offence]:
        """On a cluster that has just been seen at rest."""
        self.observations.append(Observation(self.observer.current()))
        self.after_each_step(self)
        return self._offences()

    def take(self, step: Step, judges: bool = True) -> list[Offence]:
        """A step that is not judged has its effect together with the next."""
        if isinstance(step, Heal):
            meaning, sort = self._heal(step)
        else:
            meaning, sort = self._apply(step)
        self.steps.append(step)
        if not judges or (isinstance(step, Operation) and step.name in ARMED):
            return []
        return self._judge(meaning, sort)

    def abandon(self, since: int) -> None:
        """Heal what the steps from that one on have left, without judging."""
        later = self.steps[since:]
        for applied in reversed(self._in_force[:]):
            if any(applied[0] is step for step in later):
                self._in_force.remove(applied)
                with suppress(Inconclusive):
                    applied[1].end()
        self.flush()

    def flush(self) -> None:
        """Carry out the heals that wait for the next edit."""
        if self.quick:
            self.quick.flush()

    def _apply(self, operation: Operation) -> tuple[Meaning, Sort]:
        operator = self.observer.operator
        cluster = operator.cluster
        interpreter = Interpreter(self.observer.schemas, self.observer.profile, cluster.nodes, cluster.spare_nodes)
        meaning = interpreter.meaning_of(operation, self.observations[-1].snapshot)
        if operation.name == "delete-pod" and self.patience.before_a_restart:
            self._look_again(self.patience.before_a_restart)
        fault: Fault | Applied | None = self.quick.apply(operation) if self.quick else None
        if fault is None:
            self.flush()
            with self.observer.making_pods() if operation.name == "delete-pod" else nullcontext():
                fault = operation.on(operator).__enter__()
        if operation.name not in MOMENTARY:
            self._in_force.append((operation, fault, meaning))
        armed = [other for applied, _, other in self._in_force if applied.name in ARMED]
        return (replace(meaning, title=armed[0].title), "disturbance") if armed else (meaning, meaning.sort)

    def _heal(self, step: Heal) -> tuple[Meaning, Sort]:
        operation, fault, meaning = applied = next(applied for applied in self._in_force if applied[0] is step.of)
        self._in_force.remove(applied)
        if isinstance(fault, Fault):
            self.flush()
        fault.end()
        if operation.name in (*ARMED, *LASTING_DISTURBANCES):
            return meaning, "disturbance"
        return replace(meaning, title=f"undoing {meaning.title}"), "heal"

    def _judge(self, meaning: Meaning, sort: Sort) -> list[Offence]:
        timeline, in_force = self.observer.operator.timeline, [applied[2] for applied in self._in_force]
        self.flush()
        earlier, position = timeline.state.copy(), len(timeline.entries)
        sighting = self.observer.look(after_a_start=sort == "disturbance")
        observation = Observation(
            sighting.snapshot,
            sort,
            meaning.title,
            meaning.edits,
            meaning.node,
            inputs=frozenset(other.identity for other in in_force if other.identity),
            is_surely_valid=all(other.is_surely_valid for other in in_force),
            must_converge=all(other.must_converge for other in in_force),
            is_tampered=any(other.sort == "tampering" for other in in_force),
        )
        self.observations.append(_updated(observation, sighting))
        started = time.monotonic()
        while True:
            offences = self._offences()
            if time.monotonic() - started >= self._patience_for(offences):
                break
            self._look_again(_LOOK_AGAIN_SECONDS)
        if self.observer.awaits_pods and not self.observations[-1].is_tampered:
            offences += self._against_invariants(earlier, position)
        self.after_each_step(self)
        return offences

    def _look_again(self, after: float) -> None:
        self.observations[-1] = _updated(self.observations[-1], self.observer.look_after(after))

    def _offences(self) -> list[Offence]:
        series = self.series
        offences = [*offences_in(series), *without_effect(series)]
        return [offence for offence in offences if not self.observer.profile.why_meant(offence.name, offence.inputs)]

    def _patience_for(self, offences: list[Offence]) -> float:
        last = self.observations[-1]
        snapshot = last.snapshot
        is_on_its_way = snapshot.unready and last.must_converge and not (snapshot.refusals or snapshot.is_held_up)
        if is_on_its_way and not last.panics:
            return self.patience.for_convergence
        return self.patience.for_an_offence if any(map(self.waits_out, offences)) else 0

    def _against_invariants(self, earlier: State, position: int) -> Iterator[Offence]:
        timeline = self.observer.operator.timeline
        if not (entries := [*timeline.entries[position:]]) or any(applied[1].suspends for applied in self._in_force):
            return
        began, ended = entries[0]["time"], entries[-1]["time"]
        start = {"format": FORMAT, "time": began, "type": "start", "namespace": earlier.namespace}
        existing = [
            {"time": began, "type": "object", "change": "EXISTING", "object": found} for found in earlier.everything()
        ]
        history = History([start, *existing, *entries, {"time": ended, "type": "end"}])
        for oracle, invariant in _INVARIANTS:
            for found in invariant.offences(history):
                offence = Offence(oracle, f"{invariant.name} {found.name}", invariant.claim, found.seen, found.level)
                is_left_out = found.name.startswith(_OF_AN_ORACLE) or self.observer.profile.why_meant(offence.name)
                if found.verdict == "failed" and not is_left_out:
                    yield offence


def _updated(observation: Observation, sighting: Sighting) -> Observation:
    return replace(
        observation,
        snapshot=sighting.snapshot,
        requests=[*observation.requests, *sighting.requests],
        panics=[*observation.panics, *sighting.panics],
        is_at_rest=sighting.is_at_rest,
    )
