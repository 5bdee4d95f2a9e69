"""The one decision on a run. The exit status and every report repeat it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from conformance.errors import UsageError
from conformance.reporting.bugs import bugs_of
from conformance.reporting.comparison import failed_before, no_longer_ran
from conformance.reporting.results import (
    EXIT_INCOMPLETE,
    EXIT_PASSED,
    EXPLORE,
    STATUSES,
    WAIVED,
    Decision,
    Result,
    Run,
    exit_status,
    is_idle,
    would_gate,
)
from conformance.reporting.waivers import Waiver

IN_BASELINE = "It failed in the baseline too."
_ONLY_IN_BASELINE = "It ran in the baseline, but not now"


@dataclass(frozen=True)
class Gate:
    strict: bool = False
    baseline: Run | None = None
    waivers: Sequence[Waiver] = ()
    known_ids: Collection[str] | None = None  # of all cases and invariants, selected or not
    keeps_waived: bool = False  # what the run's own waivers excused stays excused

    def require_same_target(self, target: dict[str, object]) -> None:
        if self.baseline is None:
            return
        earlier, later = (replace(self.baseline, target=each) for each in (self.baseline.target, target))
        if earlier.product != later.product:
            problem = f"the baseline is of {earlier.product or 'no target'}, and this run of {later.product}"
            raise UsageError(f"{problem}; give the results of the same target")

    def applied(self, run: Run, today: date) -> Run:
        self.require_same_target(run.target)
        bugs = bugs_of(run.results)
        return replace(self, waivers=[waiver.among(run, bugs) for waiver in self.waivers])._judged(run, today)

    def _judged(self, run: Run, today: date) -> Run:
        known = failed_before(self.baseline.results, run.results) if self.baseline else set()
        excuses = {result.id: self._excuse(result, run, known, today) for result in run.results}
        for case in (result for result in run.results if result.is_case and result.verdict == "failed"):
            parts = [excuses[part.id] for part in run.results if part.is_part and part.seen_in == case.id]
            if parts and all(parts) and not case.steps[1:]:  # a failure at another step need not have parts
                excuses[case.id] = excuses[case.id] or parts[0]
        missing = self._missing(run)
        judged = replace(
            run,
            results=[replace(result, excused=excuses[result.id]) for result in run.results],
            notes=[*(f"{_ONLY_IN_BASELINE}: {result.id}" for result in missing), *self._remarks(run, today)],
        )
        gating = [result.id for result in missing if self.strict or result.level == "required"]
        return decided(judged, self.strict, [f"{_ONLY_IN_BASELINE}: {name}" for name in gating])

    def exit_status(self, run: Run) -> int:
        """Of a run that it was applied to."""
        return run.decision.exit_status

    def _excuse(self, result: Result, run: Run, known: Collection[str], today: date) -> str:
        if result.verdict != "failed":  # nothing makes up for a missing verdict
            return ""
        if self.keeps_waived and result.is_waived:
            return result.excused
        for waiver in self.waivers:
            if today <= waiver.expires and waiver.covers(result.id) and not waiver.misfit(result, run):
                return f"{WAIVED} until {waiver.expires}: {waiver.reason}"
        return IN_BASELINE if result.id in known else ""

    def _missing(self, run: Run) -> list[Result]:
        elsewhere = run.selection.keys() - {result.id for result in run.results}  # in another shard
        earlier = self.baseline.results if self.baseline else []
        return [result for result in no_longer_ran(earlier, run.results) if result.id not in elsewhere]

    def _remarks(self, run: Run, today: date) -> Iterator[str]:
        for waiver in self.waivers:
            covered = [result for result in run.results if waiver.covers(result.id)]
            above = [result for result in run.results if waiver.scenario.startswith(f"{result.id}/") and result.is_case]
            is_known = (
                self.known_ids is None
                or waiver.results is not None  # a bug is absent from a run that does not show it
                or waiver.scenario.startswith(EXPLORE)
                or any(waiver.covers(name) or waiver.scenario.startswith(f"{name}/") for name in self.known_ids)
            )
            if today > waiver.expires:
                yield f"Stale waiver: {waiver.scenario} expired on {waiver.expires}"
            elif {result.verdict for result in covered or above} - {"not-applicable"} == {"passed"}:
                yield f"Stale waiver: {waiver.scenario} passes"
            elif not (covered or above or is_known):
                yield f"Stale waiver: {waiver.scenario} names no scenario"
            for result in covered:
                is_open = result.verdict == "failed" and not self._excuse(result, run, (), today)
                if is_open and (misfit := waiver.misfit(result, run)):
                    yield f"The waiver of {waiver.scenario} does not fit {result.id}: {misfit}"


def decided(run: Run, strict: bool = False, shortfalls: Sequence[str] = ()) -> Run:
    """Given its excuses. A shortfall is a reason against a pass that no single result shows."""
    results = [replace(result, gates=would_gate(result, strict)) for result in run.results]
    if is_idle(results) and not run.shard:  # a shard may well have nothing that applies
        shortfalls = [*shortfalls, "No case passed or failed"]
    status = exit_status(results, strict, may_be_idle=True) or (EXIT_INCOMPLETE if shortfalls else EXIT_PASSED)
    return replace(run, results=results, gate=Decision(STATUSES[status], strict, list(shortfalls)))


def as_recorded(run: Run) -> Run:
    """A run that was killed has no decision yet, nor has one from a release that did not save it."""
    if run.gate:
        return run
    results = [result if result.verdict == "failed" else replace(result, excused="") for result in run.results]
    return decided(replace(run, results=results), False, [note for note in run.notes if _ONLY_IN_BASELINE in note])
