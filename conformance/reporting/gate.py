"""Which results a baseline or a waiver excuses, and the exit status that follows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from conformance.reporting.comparison import Comparison
from conformance.reporting.results import EXIT_INCOMPLETE, EXIT_PASSED, WAIVED, Result, Run, exit_status
from conformance.reporting.waivers import Waiver

IN_BASELINE = "It failed in the baseline too."
_FINE = ("passed", "not-applicable")


@dataclass(frozen=True)
class Gate:
    strict: bool = False
    baseline: Run | None = None
    waivers: Sequence[Waiver] = ()
    known_ids: Collection[str] = ()  # of all cases and invariants, selected or not

    def applied(self, run: Run, today: date) -> Run:
        results = [replace(each, excused=self._excuse(each, today)) for each in run.results]
        for at, case in enumerate(results):
            parts = [each.excused for each in results if each.seen_in == case.id and not each.is_invariant]
            if parts and all(parts) and not case.excused:
                results[at] = replace(case, excused=parts[0])
        notes = [f"It ran in the baseline, but not now: {each.id}" for each in self._missing(run)]
        return replace(run, results=results, notes=[*notes, *self._stale(run, today)])

    def exit_status(self, run: Run) -> int:
        """Of a run that it was applied to. A shard may well have nothing that applies."""
        status = exit_status(run.results, self.strict, may_be_idle=bool(run.shard))
        is_missed = any(self.strict or each.level == "required" for each in self._missing(run))
        return EXIT_INCOMPLETE if status == EXIT_PASSED and is_missed else status

    def _excuse(self, result: Result, today: date) -> str:
        if result.verdict in _FINE:
            return ""
        for waiver in self.waivers:
            if waiver.covers(result.id) and today <= waiver.expires:
                return f"{WAIVED} until {waiver.expires}: {waiver.reason}"
        earlier = self.baseline.results if self.baseline and result.verdict == "failed" else []
        return IN_BASELINE if any(each.id == result.id and each.verdict == "failed" for each in earlier) else ""

    def _missing(self, run: Run) -> list[Result]:
        elsewhere = run.selection.keys() - {each.id for each in run.results}  # in another shard
        earlier = self.baseline.results if self.baseline else []
        return [each for each in Comparison.of(earlier, run.results).no_longer_ran if each.id not in elsewhere]

    def _stale(self, run: Run, today: date) -> Iterator[str]:
        for waiver in self.waivers:
            verdicts = {each.verdict for each in run.results if waiver.covers(each.id)}
            above = [each for each in run.results if waiver.scenario.startswith(f"{each.id}/") and each.is_case]
            is_known = any(waiver.covers(name) or waiver.scenario.startswith(f"{name}/") for name in self.known_ids)
            if today > waiver.expires:
                yield f"Stale waiver: {waiver.scenario} expired on {waiver.expires}"
            elif (verdicts or {each.verdict for each in above}) - {"not-applicable"} == {"passed"}:
                yield f"Stale waiver: {waiver.scenario} passes"
            elif not (verdicts or above or is_known):
                yield f"Stale waiver: {waiver.scenario} names no scenario"
