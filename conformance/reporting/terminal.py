"""What the terminal shows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from conformance.reporting.results import Result, Run, by_urgency, flakiness, printable


def verdict_line(result: Result) -> str:
    """Only a failure that gates says FAILED."""
    level = " (advisory)" if result.level == "advisory" and result.standing != "advisory" else ""
    seconds = "" if result.is_invariant else f"  {result.seconds:.0f} s"
    return f"{result.word.upper():<14} {result.id}{level}{seconds}{'  (simulated)' * result.is_simulated}"


def summary(run: Run, page: Path) -> Iterator[str]:
    """All but the last line, which is the gate's."""
    ids = {result.id for result in run.results}
    for result in by_urgency(run.results):
        if result.verdict == "passed" or (result.is_part and result.seen_in in ids):
            continue
        yield ""
        yield verdict_line(result)
        yield indent(printable(result.explanation), "    ")
        if result.started and result.verdict in ("failed", "inconclusive"):
            yield f"    Repeat with: {printable(result.command)}"
        for part in (part for part in run.results if part.is_part and part.seen_in == result.id):
            yield indent(printable(f"{part.id}: {part.explanation}"), "    ")
    yield ""
    for result in (result for result in run.results if result.measurements):
        yield printable(
            f"{result.id}: " + "; ".join(f"{name}: {value:g}" for name, value in result.measurements.items())
        )
    yield from map(printable, filter(None, [*run.notes, flakiness(run.results), _places(run)]))
    yield printable(f"Report: {page}")


def _places(run: Run) -> str:
    places = Counter(result.judged_on for result in run.results if result.is_case and result.judged_on)
    listed = ", ".join(f"{count} on {provider} clusters" for provider, count in places.items())
    return f"Cases judged: {listed}" if run.environment.get("fast") and places else ""
