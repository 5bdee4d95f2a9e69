"""What the terminal shows."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from conformance.reporting.results import Result, Run, printable, tally


def verdict_line(result: Result) -> str:
    level = " (advisory)" if result.level == "advisory" else ""
    seconds = "" if result.is_invariant else f"  {result.seconds:.0f} s"
    return f"{result.verdict.upper():<14} {result.id}{level}{seconds}"


def summary(run: Run, page: Path) -> Iterator[str]:
    for result in run.results:
        if result.seen_in and not result.is_invariant:
            yield indent(printable(f"{result.id}: {result.message}"), "    ")
        elif result.verdict != "passed":
            yield ""
            yield verdict_line(result)
            yield indent(printable(result.message), "    ")
            if result.started and result.verdict in ("failed", "inconclusive"):
                yield f"    Repeat with: {printable(result.command)}"
    yield ""
    yield printable(f"{run.title}: {tally(run.results)}")
    yield f"Report: {page}"
