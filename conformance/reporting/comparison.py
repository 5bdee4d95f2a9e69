"""What differs between two runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent

from conformance.failing_steps import fits
from conformance.reporting.markdown import code_span
from conformance.reporting.results import EXPLORE, Result, Run, gate_line, printable

_JUDGED = ("passed", "failed")


@dataclass(frozen=True)
class Comparison:
    broke: list[Result]  # as in the later run
    fixed: list[Result]  # as in the earlier run
    no_longer_ran: list[Result]  # likewise
    still_failing: list[Result]
    waived: list[Result]
    without_verdict: list[Result]  # those of the later run that gate

    @classmethod
    def of(cls, earlier: Sequence[Result], later: Sequence[Result]) -> "Comparison":
        known = failed_before(earlier, later)
        failing = {result.id: result for result in later if result.verdict == "failed"}
        # A case that fails at a new step may never have got to where it offended before.
        judged = {result.id for result in later if result.verdict == "passed"} | known
        judged |= {result.id.rpartition("/")[0] for result in failing.values() if result.is_invariant}
        judged -= {result.id for result in later if result.verdict not in _JUDGED}
        parts = [result for result in later if result.id.startswith(EXPLORE) and not result.is_finding]
        if parts and all(result.verdict != "inconclusive" for result in parts) and not no_longer_ran(earlier, later):
            judged |= {result.id for result in earlier if result.is_finding} - {result.id for result in later}
        gone = [result for result in earlier if result.verdict == "failed" and result.id not in failing]
        new = [result for result in failing.values() if result.id not in known]
        return cls(
            broke=sorted((result for result in new if not result.is_waived), key=lambda result: not result.gates),
            fixed=[result for result in gone if _was_judged_again(result, judged)],
            no_longer_ran=no_longer_ran(earlier, later),
            still_failing=[result for result in failing.values() if result.id in known],
            waived=[result for result in new if result.is_waived],
            without_verdict=[result for result in later if result.standing == "incomplete"],
        )

    def as_text(self, earlier: Run, later: Run) -> Iterator[str]:
        yield printable(f"From {earlier.title} to {later.title}")
        for heading, results, with_messages in self._sections():
            yield f"\n{heading}: {len(results)}"
            for result in results:
                yield f"  {result.id}{_level(result)}"
                yield from [indent(printable(result.explanation), "      ")] if with_messages else []
        yield f"\n{gate_line(later)}"

    def as_markdown(self, earlier: Run, later: Run) -> Iterator[str]:
        yield f"## GPU conformance: {code_span(earlier.title)} to {code_span(later.title)}"
        for heading, results, with_messages in self._sections():
            yield f"\n### {heading}: {len(results)}" + "\n" * bool(results)
            for result in results:
                yield f"- `{result.id}`{_level(result)}" + (
                    f": {code_span(result.explanation)}" if with_messages else ""
                )
        yield f"\n{code_span(gate_line(later))}"

    def _sections(self) -> list[tuple[str, list[Result], bool]]:
        return [
            ("Broke", self.broke, True),
            *([("Without a verdict", self.without_verdict, True)] if self.without_verdict else []),
            ("Fixed", self.fixed, False),
            ("No longer ran", self.no_longer_ran, False),
            ("Still failing", self.still_failing, False),
            *([("New, but waived", self.waived, False)] if self.waived else []),
        ]


def failed_before(earlier: Sequence[Result], later: Sequence[Result]) -> set[str]:
    """The ids of the later failures that the earlier run had too: at the same step and level, and as often."""
    failures = {result.id: result for result in earlier if result.verdict == "failed"}
    failing = {result.id: result for result in later if result.verdict == "failed"}
    same = {name for name, result in failing.items() if name in failures and _is_the_same(failures[name], result)}
    return same - {name for name in same if failing[name].is_part and failing[name].seen_in in failing.keys() - same}


def no_longer_ran(earlier: Sequence[Result], later: Sequence[Result]) -> list[Result]:
    judged = {result.id for result in later if result.verdict in _JUDGED}
    cases = (result for result in earlier if result.is_case and not result.is_finding)
    return [result for result in cases if result.verdict in _JUDGED and result.id not in judged]


def _is_the_same(earlier: Result, later: Result) -> bool:
    (failures_then, rounds_then), (failures, rounds) = (
        (result.rounds.get("failed", 1), sum(result.rounds.values()) or 1) for result in (earlier, later)
    )
    is_more_frequent = failures > failures_then and failures * rounds_then > failures_then * rounds
    if is_more_frequent or (earlier.level, earlier.self_check) != (later.level, later.self_check):
        return False
    if later.is_part:  # its id says what is wrong
        return True
    if earlier.steps and later.steps:
        return set(later.failing_steps) <= set(earlier.failing_steps)
    return not later.steps[1:] and fits(earlier.told_step, later.told_step)


def _was_judged_again(result: Result, judged: set[str]) -> bool:
    """An offence or a part is absent once it is fixed, but also if its case did not run."""
    if result.is_invariant:
        return {result.seen_in, result.id.rpartition("/")[0]} <= judged
    return (result.seen_in or result.id) in judged


def _level(result: Result) -> str:
    return " (advisory)" if result.level == "advisory" else ""
