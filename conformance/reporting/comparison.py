"""What differs between two runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent

from conformance.reporting.results import Result, Run, printable

_JUDGED = ("passed", "failed")


@dataclass(frozen=True)
class Comparison:
    broke: list[Result]  # as in the later run
    fixed: list[Result]  # as in the earlier run
    no_longer_ran: list[Result]  # likewise
    still_failing: list[Result]

    @classmethod
    def of(cls, earlier: Sequence[Result], later: Sequence[Result]) -> "Comparison":
        failed_before = {each.id for each in earlier if each.verdict == "failed"}
        failing = [each for each in later if each.verdict == "failed"]
        judged = {each.id for each in later if each.verdict in _JUDGED}
        judged |= {each.id.rpartition("/")[0] for each in failing if each.is_invariant}
        gone = [each for each in earlier if each.verdict == "failed" and each.id not in {one.id for one in failing}]
        return cls(
            broke=[each for each in failing if each.id not in failed_before],
            fixed=[each for each in gone if _was_judged_again(each, judged)],
            no_longer_ran=[
                each for each in earlier if each.verdict in _JUDGED and each.is_case and each.id not in judged
            ],
            still_failing=[each for each in failing if each.id in failed_before],
        )

    def as_text(self, earlier: Run, later: Run) -> Iterator[str]:
        yield printable(f"From {earlier.title} to {later.title}")
        for heading, results, with_messages in self._sections():
            yield f"\n{heading}: {len(results)}"
            for each in results:
                yield f"  {each.id}{_level(each)}"
                yield from [indent(printable(each.message), "      ")] if with_messages else []

    def as_markdown(self, earlier: Run, later: Run) -> Iterator[str]:
        yield f"## GPU conformance: {_code(earlier.title)} to {_code(later.title)}"
        for heading, results, with_messages in self._sections():
            yield f"\n### {heading}: {len(results)}" + "\n" * bool(results)
            for each in results:
                yield f"- `{each.id}`{_level(each)}" + (f": {_code(each.message)}" if with_messages else "")

    def _sections(self) -> list[tuple[str, list[Result], bool]]:
        return [
            ("Broke", self.broke, True),
            ("Fixed", self.fixed, False),
            ("No longer ran", self.no_longer_ran, False),
            ("Still failing", self.still_failing, False),
        ]


def _was_judged_again(result: Result, judged: set[str]) -> bool:
    """An offence or a part is absent once it is fixed, but also if its case did not run."""
    if result.is_invariant:
        return {result.seen_in, result.id.rpartition("/")[0]} <= judged
    return (result.seen_in or result.id) in judged


def _level(result: Result) -> str:
    return " (advisory)" if result.level == "advisory" else ""


def _code(text: str) -> str:
    """A code span, in which no markup, link or mention takes effect."""
    line = " ".join(printable(text).split())[:400] or "-"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"
