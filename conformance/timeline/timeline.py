"""What scenarios wait with. Every wait judges each recorded event, not samples."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import allure

from conformance.errors import Inconclusive, Violation
from conformance.failing_steps import step_name
from conformance.kube.api import ApiError, Kind, Object
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.deadlines import Deadlines
from conformance.timeline.obstacles import Obstacles
from conformance.timeline.record import Record
from conformance.timeline.recorder import Recorder
from conformance.timeline.state import Entry, State, version_of

Inputs = Callable[[State], Mapping[str, object]]
_SAMPLE_SECONDS, _RESTS_PER_LOOK = 1.0, 4
_NO_FAULT_OF_THE_TARGET = (0, 401, 403, 429, 504)  # as statuses of our own requests


@dataclass(frozen=True)
class Quiet:
    """A point at which some inputs had stopped changing."""

    inputs: Inputs
    position: int
    state: State


class Timeline:
    def __init__(self, recorder: Recorder, file: Path, deadlines: Deadlines) -> None:
        self.deadlines = deadlines
        self.before_failing: Callable[[], None] = lambda: None  # runs while the faults are still in force
        self.at_each_rest: Callable[[], None] = lambda: None  # runs after a wait for the target to come to rest
        self.reaction_time: Callable[[State], float] = lambda _: 0.0  # what the target needs on this machine
        self.is_idle: Callable[[], bool] = lambda: False  # whether the cluster can prove that nothing is under way
        self.looks_at_every_event = True  # otherwise a wait looks once it has read all that has arrived
        self.obstacles = Obstacles()
        self.redactor = recorder.redactor
        self.keeps_faults = False  # after a failure
        self.is_kept_current = False  # by its user, who has a quicker way than to list every kind
        self.has_failed = False
        self.has_evidence = False  # some `given` came true, as it does for every fault
        self.measurements: dict[str, float] = {}  # for the result
        self.remarks: list[str] = []  # likewise, whatever its verdict
        self.unused_faults: dict[int, str] = {}  # the titles of those that were made, but never entered
        self._recorder = recorder
        self._record = Record(recorder, file)
        self._guards: list[tuple[Check, str]] = []  # each with the name of its step
        self._judging_waits: Counter[str] = Counter()
        self._unreadable: dict[str, str] = {}  # by the name of a source, why its last reading failed

    @property
    def has_judged(self) -> bool:
        """Whether any wait could have failed the target."""
        return bool(self._judging_waits)

    @property
    def entries(self) -> Sequence[Entry]:
        """What has been saved, before it was masked."""
        return self._record.saved

    @property
    def state(self) -> State:
        """The cluster now."""
        for _ in self._record.unread():
            self._enforce_guards()
        return self._record.state

    def eventually(
        self,
        check: Check,
        within: float | None = None,
        unless: Check | None = None,
        unprompted_since: Quiet | None = None,
    ) -> None:
        """The target must make `check` true in time. `unless` names a state from which it no longer can.

        With `unprompted_since`, it must do so by itself: if an input changed first, the scenario is inconclusive.
        """
        within, step = within or self.deadlines.reaction, self._judging(check)
        with self.step(f"Within {within:.0f} s: {check.expected}"):
            if problem := self._await(check, within, unless, decides=True):
                self._blame(check, step, problem, check.look(self._record.state).parts)
            if unprompted_since:
                self._require_unprompted(check, unprompted_since)

    def given(self, check: Check, within: float | None = None, unless: Check | None = None) -> None:
        """The scenario needs `check` as evidence. Without it there is no verdict on the target."""
        with self.step(f"Evidence: {check.expected}"):
            if problem := self._await(check, within or self.deadlines.reaction, unless, decides=True):
                self._fail(self._gap(problem) or Inconclusive(self._with_causes(problem)))
            self.has_evidence = True

    def reaches(self, check: Check, within: float) -> bool:
        """Wait without judging."""
        return not self._await(check, within, None)

    def wait(self, seconds: float) -> None:
        """Let time pass, for what the target must not do, or for the invariants."""
        with self.step(f"Wait for {seconds:g} s"):
            for _ in self._states(seconds, ()):
                pass

    def holds_now(self, check: Check) -> None:
        step = self._judging(check)
        with self.step(f"Now: {check.expected}"):
            self._recorder.catch_up()
            self._sample(check.sources)
            if not (finding := check.look(self.state)).holds:
                self._blame(check, step, f"Expected: {check.expected}\nSeen: {finding.seen}", finding.parts)

    def consistently(self, check: Check, seconds: float | None = None) -> None:
        """`check` must be true now and after every event of the next seconds."""
        seconds = seconds or self.deadlines.steady
        with self.step(f"For {seconds:.0f} s: {check.expected}"), self._guarding(check):
            for _ in self._states(seconds, ()):
                pass

    @contextmanager
    def throughout(self, check: Check) -> Iterator[None]:
        """`check` must be true after every event for as long as the block runs."""
        with self.step(f"Throughout: {check.expected}"), self._guarding(check):
            yield

    def until_quiet(self, inputs: Inputs) -> Quiet:
        """Wait until nothing that would make the controller reconcile has changed for a while."""
        with self.step(f"Evidence: the controller's inputs stay unchanged for {self.deadlines.quiet:.0f} s"):
            last, changed_at = inputs(self.state), self._recorder.now()
            for state in self._states(self.deadlines.rollout, ()):
                if (current := inputs(state)) != last:
                    last, changed_at = current, self._recorder.now()
                elif self._recorder.now() - changed_at >= self.deadlines.quiet:
                    return Quiet(inputs, self._record.position, state.copy())
            return self._fail(Inconclusive("the controller's inputs never became quiet"))

    def at_rest(self, check: Check, activity: Inputs) -> Check:
        """For one wait: `check` holds, and `activity` has not changed for a while, so no status is stale."""
        last, changed_at, changed = activity(self.state), self._recorder.now(), list[str]()
        idle_at = math.inf  # a position in the record

        def look(state: State) -> Finding:
            nonlocal last, changed_at, changed, idle_at
            if (current := activity(state)) != last:
                changed = sorted(name for name in {*last, *current} if last.get(name) != current.get(name))
                last, changed_at, idle_at = current, self._recorder.now(), math.inf
            finding, position = check.look(state), self._record.position
            if finding.holds and position < idle_at and self._recorder.now() - changed_at < self.deadlines.settle:
                if idle_at == math.inf and position == len(self._recorder.entries) and self.is_idle():
                    self._recorder.catch_up()
                    idle_at = len(self._recorder.entries)
                    return look(state)
                return Finding(False, f"{', '.join(changed[:3]) or 'it'} is still changing")
            return finding

        return Check(check.expected, look, check.sources)

    def watch(self, kinds: Sequence[Kind]) -> None:
        self._recorder.watch(kinds)

    def written(self, kind: Kind, changed: Object) -> None:
        """Wait until our own write is in the record, so that no later check sees the state before it."""
        self._recorder.wait_for_version(kind, version_of(changed))

    def catch_up(self) -> None:
        """The same for all writes so far."""
        if not self.is_kept_current:
            self._recorder.catch_up()

    def note(self, entry_type: str, **fields: object) -> None:
        self._recorder.add(entry_type, **fields)

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        title = self.redactor.text(title)
        self.note("step", title=title)
        with allure.step(title):
            yield

    def close(self) -> None:
        self._record.close()

    def _await(self, check: Check, seconds: float, unless: Check | None, decides: bool = False) -> str:
        """Return what went wrong, or nothing.

        A wait that decides a verdict lasts at least as long as the target needs to react, but ends at an obstacle.
        """
        started = looked_at = self._recorder.now()
        sources = check.sources + (() if unless is None else unless.sources)
        is_dead_end = self.obstacles.dead_end()

        def states() -> Iterator[State]:
            nonlocal seconds
            yield from self._states(seconds, sources)
            while decides and (needed := self.reaction_time(self._record.state)) > seconds:
                extra, seconds = needed - seconds, needed
                yield from self._states(extra, sources)

        for state in states():
            if (finding := check.look(state)).holds:
                return ""
            now = self._recorder.now()
            early = f"Expected: {check.expected}\nSeen after {now - started:.0f} s:"
            if unless is not None and (ending := unless.look(state)).holds:
                return f"{early} {ending.seen}; {finding.seen}"
            if decides and now - looked_at >= _SAMPLE_SECONDS:
                looked_at = now
                if self.obstacles.gap(state) or is_dead_end(state, finding.seen):
                    return f"{early} {finding.seen}"
        return f"Expected within {seconds:.0f} s: {check.expected}\nSeen: {check.look(self._record.state).seen}"

    def _states(self, seconds: float, sources: tuple[Source, ...]) -> Iterator[State]:
        """Yield the state now, after each event, and at least once a second, with the guards enforced."""
        deadline = self._recorder.now() + seconds
        self._sample(sources)
        yield self.state
        next_sample = self._recorder.now() + _SAMPLE_SECONDS
        while True:
            is_over = self._recorder.now() >= deadline
            if is_over:
                self._recorder.catch_up()
            else:
                self._recorder.wait_for_more(self._record.position, min(deadline, next_sample) - self._recorder.now())
            if self._recorder.now() >= next_sample:
                self._sample(sources)
                next_sample = self._recorder.now() + _SAMPLE_SECONDS
            for _ in self._record.unread():
                self._enforce_guards()
                if self.looks_at_every_event:
                    yield self._record.state
            looked_at = self._recorder.now()
            yield self._record.state
            if not self.looks_at_every_event:  # a look costs as much as the cluster is large, so let events gather
                self._recorder.stops_within(_RESTS_PER_LOOK * (self._recorder.now() - looked_at))
            if is_over:
                return

    def _sample(self, sources: tuple[Source, ...]) -> None:
        watched = (*sources, *(source for guard, _ in self._guards for source in guard.sources))
        for source in {source.name: source for source in watched}.values():
            self._unreadable.pop(source.name, None)
            try:
                value = source.read(self._record.state)
            except ApiError as error:
                if error.status in _NO_FAULT_OF_THE_TARGET:
                    self._unreadable[source.name] = f"The suite could not read {source.name}: {error}"
                value = {"error": str(error)}
            self.note("observation", name=source.name, value=value)

    @contextmanager
    def _guarding(self, check: Check) -> Iterator[None]:
        self._sample(check.sources)
        _ = self.state  # what came before the block is not judged
        guard = check, self._judging(check, is_throughout=True)
        self._guards.append(guard)
        try:
            self._enforce_guards()
            yield
            self._recorder.catch_up()
            _ = self.state
        finally:
            self._guards = [other for other in self._guards if other is not guard]

    def _enforce_guards(self) -> None:
        for check, step in self._guards:
            if not (finding := check.look(self._record.state)).holds:
                self._blame(check, step, f"Expected throughout: {check.expected}\nSeen: {finding.seen}")

    def _require_unprompted(self, check: Check, quiet: Quiet) -> None:
        self._recorder.catch_up()
        state = quiet.state.copy()
        before = quiet.inputs(state)
        changes = [entry for entry in self._recorder.entries[quiet.position :] if entry["type"] == "object"]
        for entry in sorted(changes, key=lambda entry: version_of(entry["object"])):
            state.apply(entry)
            if check.look(state).holds:
                return
            if (after := quiet.inputs(state)) != before:
                changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
                self._fail(Inconclusive(f"{', '.join(changed)} changed first, which may have prompted the controller"))

    def _judging(self, check: Check, is_throughout: bool = False) -> str:
        """Count a wait that can fail the target, and return its step, not yet masked."""
        step = "throughout: " * is_throughout + check.expected
        self._judging_waits[step_name(step)] += 1
        return step + (f" (wait {count})" if (count := self._judging_waits[step_name(step)]) > 1 else "")

    def _blame(self, check: Check, step: str, problem: str, parts: Mapping[str, str] = {}) -> NoReturn:
        for source in check.sources:
            if reason := self._unreadable.get(source.name):
                self._fail(Inconclusive(f"{reason}\n{problem}"))
        self._fail(self._gap(problem) or Violation(self._with_causes(problem), parts, step))

    def _gap(self, problem: str) -> Inconclusive | None:
        gap = self.obstacles.gap(self._record.state)
        return Inconclusive(f"{gap}\n{problem}") if gap else None

    def _with_causes(self, problem: str) -> str:
        return "; ".join([problem, *self.obstacles.causes(self._record.state)])

    def _fail(self, error: Exception) -> NoReturn:
        self._guards = []  # healing the faults on the way out must not fail a second time
        self.has_failed = True
        self.note("failure", message=str(error))
        self.before_failing()
        raise error
