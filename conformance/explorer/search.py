"""What a strategy works with: it attempts trials, and the offences become findings."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from conformance.errors import Inconclusive, UsageError
from conformance.explorer.coverage import Covered
from conformance.explorer.lab import Lab
from conformance.explorer.player import Patience, Player
from conformance.explorer.quick_operations import QuickOperations
from conformance.explorer.steps import Step, in_force_after, undo
from conformance.explorer.trials import Finding, Stage
from conformance.faults.operations import Operation
from conformance.kube.api import Object
from conformance.oracles.effect import without_effect
from conformance.oracles.observations import Series
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import WORKLOADS, Snapshot, kind_in
from conformance.targets.profile import profile_of

_PATIENCE = Patience(for_an_offence=6, for_convergence=12)
_FAILURES_IN_A_ROW = 5
_INVALID = 422  # the API server refuses the step itself


@dataclass
class Harvest:
    """Of one part of a campaign."""

    findings: dict[str, Finding] = field(default_factory=dict)  # by name
    coverage: list[Covered] = field(default_factory=list)
    reached: dict[str, tuple[Collection[str], Finding]] = field(default_factory=dict)  # by field, for its peers
    trials: int = 0

    def add(self, finding: Finding) -> None:
        name = finding.offence.name
        self.findings[name] = self.findings[name].merged_with(finding) if name in self.findings else finding


@dataclass(frozen=True)
class Outcome:
    """Of a trial."""

    series: Series | None  # up to its last own step; None if a step could not be taken
    steps: Sequence[Step] = ()  # with those of its context
    problem: str = ""
    without_effect: Finding | None = None  # for the strategy to report, if no other context helps

    @property
    def has_effect(self) -> bool:
        last = self.series.last if self.series else None
        return bool(self.series and last and (self.series.changes or last.panics) and not self.without_effect)


class Search:
    def __init__(
        self,
        lab: Lab,
        stage: Stage,
        known: set[str],
        save: Callable[[Finding], None],
        after_each_step: Callable[[Player], None] = lambda _: None,
    ) -> None:
        """An offence with a `known` name is not waited out again."""
        self._after_each_step = after_each_step
        self.lab, self.stage, self.harvest, self._known, self._save = lab, stage, Harvest(), known, save
        self._context: list[Step] = []
        self._failures = 0
        self._hurried: tuple[Sequence[Step], int, Series] | None = None  # the last trial
        self.profile = profile_of(lab.environment.target.is_dra_chart)
        self._player = self._new_player()
        observer = self._player.observer
        self.schemas = observer.schemas
        self.kind = next((resource.kind.name for resource in observer.operator.resources), "")  # that the stage is for

    @property
    def snapshot(self) -> Snapshot:
        return self._player.observations[-1].snapshot

    @property
    def player(self) -> Player:
        return self._player

    @property
    def spec(self) -> Object:
        return next((spec for title, spec in self.snapshot.specs.items() if title.startswith(f"{self.kind} ")), {})

    @contextmanager
    def within(self, *steps: Step) -> Iterator[None]:
        """The trials of the block come after these steps."""
        outer, mark = self._context, self._mark()
        self._context, self._hurried = [*outer, *steps], None
        for step in steps:
            self._note(self._player.take(step))
        yield
        self._context = outer
        self._finish(mark)

    def attempt(self, *steps: Step, unjudged: int = 0) -> Outcome:
        """Then it heals what is left. The first steps can go `unjudged`, if they only prepare the next."""
        player, mark = self._player, self._mark()
        self.harvest.trials += 1
        try:
            outcome = self._play(steps, unjudged, may_hurry=not self.stage.awaits_pods)
            self._failures = 0
        except (Inconclusive, UsageError) as error:
            is_expected = getattr(error, "status", 0) == _INVALID or "never took effect" in str(error)
            self._failures += not is_expected
            if self._failures >= _FAILURES_IN_A_ROW:
                raise
            player.abandon(mark[0])
            self._rewind(mark, is_verified=False)
            outcome = Outcome(None, problem=str(error))
        effect: Literal["effect", "no-effect"] = "effect" if outcome.has_effect else "no-effect"
        for name in {step.name for step in steps if isinstance(step, Operation)}:
            self.cover(Covered("operation", name, effect if outcome.series else "not-tried", outcome.problem))
        return outcome

    def close(self) -> None:
        self._player.flush()

    def _play(self, steps: Sequence[Step], unjudged: int, may_hurry: bool) -> Outcome:
        """In a hurry, the heal of a plain edit is judged only if something of it shows in the next trial."""
        player, mark, hurried, self._hurried = self._player, self._mark(), self._hurried, None
        for number, step in enumerate(steps):
            offences = player.take(step, judges=number >= unjudged)
            if hurried and number == unjudged and _shows_again(hurried[2], player.series):
                player.abandon(mark[0])
                self._rewind(mark, is_verified=False)
                self._play(hurried[0], hurried[1], may_hurry=False)
                return self._play(steps, unjudged, may_hurry=False)
            self._note(offences)
        series, taken = replace(player.series, observations=[*player.observations]), [*player.steps]
        idle = [Finding(offence, self.stage, taken) for offence in without_effect(series)]
        changes = series.since(player.observations[mark[1] - 1].snapshot)
        is_troubled = any(seen.panics or seen.snapshot.refusals for seen in player.observations[mark[1] :])
        is_plain = series.last.edits and all(change.path and kind_in(change.title) in WORKLOADS for change in changes)
        if may_hurry and is_plain and not is_troubled:
            self._hurried = steps, unjudged, series
            for operation in reversed(in_force_after(steps)):
                player.take(undo(operation), judges=False)
            del player.steps[mark[0] :], player.observations[mark[1] :]
        else:
            self._finish(mark)
        return Outcome(series, taken, without_effect=idle[0] if idle else None)

    def cover(self, covered: Covered) -> None:
        self.harvest.coverage.append(covered)

    def report(self, finding: Finding) -> None:
        if not self.profile.why_meant(name := finding.offence.name):
            self.harvest.add(finding)
            if name not in self._known:
                self._known.add(name)
                self._save(finding)

    def _new_player(self) -> Player:
        def is_worth_waiting(offence: Offence) -> bool:
            return offence.may_pass and offence.name not in self._known

        observer = self.lab.observer_at_baseline(self.stage)
        edits = QuickOperations(observer)
        self._player = Player(
            observer,
            _PATIENCE,
            is_worth_waiting,
            noise=self.lab.noise,
            quick=edits,
            after_each_step=self._after_each_step,
        )
        self._note(self._player.begin())
        for step in self._context:
            self._player.take(step)
        return self._player

    def _mark(self) -> tuple[int, int]:
        return len(self._player.steps), len(self._player.observations)

    def _finish(self, mark: tuple[int, int]) -> None:
        player, self._hurried = self._player, None
        left = in_force_after(player.steps[mark[0] :])
        for operation in reversed(left):
            is_a_mere_object = operation.name == "create-object" and not self.stage.awaits_pods
            self._note(player.take(undo(operation), judges=operation is left[0] or not is_a_mere_object))
        if any(seen.panics for seen in player.observations[mark[1] :]):
            player.observer.look(after_a_start=True)  # a late line of the log must not count against the next trial
        self._rewind(mark, is_verified=not player.series.since(player.observations[mark[1] - 1].snapshot))

    def _rewind(self, mark: tuple[int, int], is_verified: bool) -> None:
        player = self._player
        last = player.observations[-1].snapshot
        del player.steps[mark[0] :], player.observations[mark[1] :]
        if is_verified or self.lab.returns_to(player.observer, self.snapshot):
            fresh = last if is_verified else player.observer.current()  # its objects and pods may be new ones
            player.observations[-1] = replace(player.observations[-1], snapshot=fresh)
        else:
            self.lab.close()
            self._new_player()

    def _note(self, offences: Sequence[Offence]) -> None:
        idle = {offence.name for offence in without_effect(self._player.series)} if offences else set()
        for offence in offences:
            if offence.name not in idle:
                self.report(Finding(offence, self.stage, [*self._player.steps]))


def _shows_again(earlier: Series, later: Series) -> bool:
    """Two values of one field may well have the same effect."""
    is_same_field = [edit.path for edit in earlier.last.edits] == [edit.path for edit in later.last.edits]
    return not is_same_field and any(change in earlier.changes for change in later.changes)
