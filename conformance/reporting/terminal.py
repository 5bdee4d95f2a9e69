"""What the terminal shows."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from conformance.reporting.results import Result, Run, printable, tally


def verdict_line(result: Result) -> str:
    level = " (advisory)" if result.level == "advisory" else ""
    return f"{result.verdict.upper():<14} {result.id}{level}  {result.seconds:.0f} s"


def summary(run: Run, page: Path) -> Iterator[str]:
    for result in run.results:
        if result.verdict != "passed":
            yield ""
            yield verdict_line(result)
            yield indent(printable(result.message), "    ")
            if result.started and result.verdict in ("failed", "inconclusive"):
                yield f"    Repeat with: {printable(result.command)}"
    yield ""
    yield printable(f"{run.title}: {tally(run.results)}")
    yield f"Report: {page}"
