"""What the terminal shows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from conformance.reporting.bugs import Bug, bugs_of
from conformance.reporting.results import Result, Run, by_urgency, counted, flakiness, printable


def verdict_line(result: Result) -> str:
    """Only a failure that gates says FAILED."""
    level = " (advisory)" if result.level == "advisory" and result.standing != "advisory" else ""
    seconds = "" if result.is_invariant else f"  {result.seconds:.0f} s"
    return f"{result.word.upper():<14} {result.id}{level}{seconds}{'  (simulated)' * result.is_simulated}"


def summary(run: Run, page: Path) -> Iterator[str]:
    """All but the last line, which is the gate's."""
    bugs = bugs_of(run.results)
    for number, bug in enumerate(bugs, start=1):
        yield ""
        yield f"Bug {number} of {len(bugs)}: {bug.id}, {counted(len(bug.results), 'result')}"
        yield from _bug(bug)
        yield printable(f"    Bug report: {page.parent / bug.report}")
    for result in by_urgency(run.results):
        has_remarks = result.verdict == "passed" and result.is_case and "\n" in result.message
        if has_remarks or result.verdict not in ("passed", "failed"):
            yield ""
            yield verdict_line(result)
            yield indent(printable(result.explanation), "    ")
            if result.started and result.verdict == "inconclusive":
                yield f"    Repeat with: {printable(result.command)}"
    yield ""
    for result in (result for result in run.results if result.measurements):
        yield printable(
            f"{result.id}: " + "; ".join(f"{name}: {value:g}" for name, value in result.measurements.items())
        )
    yield from map(printable, filter(None, [*run.notes, flakiness(run.results), _places(run)]))
    yield printable(f"Report: {page}")


def _bug(bug: Bug) -> Iterator[str]:
    """What its results have in common is said once."""
    said, ids = set[str](), {result.id for result in bug.results}
    for result in bug.results:
        if result.is_part and result.seen_in in ids:
            own = "\n".join(line for line in printable(result.explanation).splitlines() if line not in said)
            yield indent(f"{result.id}: {own}", "    ")
            continue
        yield verdict_line(result)
        lines = printable(result.explanation).splitlines()
        yield from (f"    {line}" for line in lines if line not in said)
        said.update(lines)
    if bug.lead.started:
        yield f"    Repeat with: {printable(bug.lead.command)}"


def _places(run: Run) -> str:
    places = Counter(result.judged_on for result in run.results if result.is_case and result.judged_on)
    listed = ", ".join(f"{count} on {provider} clusters" for provider, count in places.items())
    return f"Cases judged: {listed}" if run.environment.get("fast") and places else ""
