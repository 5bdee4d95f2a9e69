"""What the terminal shows."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from conformance.reporting.results import Result, Run, flakiness, printable, tally


def verdict_line(result: Result) -> str:
    level = " (advisory)" if result.level == "advisory" else ""
    seconds = "" if result.is_invariant else f"  {result.seconds:.0f} s"
    return f"{result.verdict.upper():<14} {result.id}{level}{seconds}"


def summary(run: Run, page: Path) -> Iterator[str]:
    for result in run.results:
        if result.seen_in and not result.is_invariant:
            yield indent(printable(f"{result.id}: {result.explanation}"), "    ")
        elif result.verdict != "passed":
            yield ""
            yield verdict_line(result)
            yield indent(printable(result.explanation), "    ")
            if result.started and result.verdict in ("failed", "inconclusive"):
                yield f"    Repeat with: {printable(result.command)}"
    yield ""
    yield from map(printable, filter(None, [*run.notes, flakiness(run.results)]))
    excused = sum(bool(result.excused) for result in run.results)
    yield printable(f"{run.title}: {tally(run.results)}" + f"; {excused} waived or in the baseline" * bool(excused))
    yield f"Report: {page}"
