"""When in its timeline a result failed. What comes later only cleans up."""

from collections.abc import Sequence

from conformance.invariants import INVARIANTS
from conformance.invariants.history import History, moment_of
from conformance.reporting.results import INVARIANT, Result
from conformance.timeline.state import Entry
from conformance.verdicts import slug


def failing_moment(entries: Sequence[Entry], failure: Result) -> float | None:
    """That of an offence is not saved, so its invariant judges again."""
    if not failure.is_invariant:
        return next((entry["time"] for entry in entries if entry["type"] == "failure"), None)
    for invariant in (rule for rule in INVARIANTS if entries and failure.id.startswith(f"{INVARIANT}/{rule.name}/")):
        history = History(entries)
        for offence in invariant.offences(history):
            begin, end = offence.span
            if slug(offence.name) == failure.id.rpartition("/")[2] and end:
                excuses = [*history.suspensions(f"{invariant.name}/{offence.name}"), *history.without_operator]
                counts_from = max([begin, *(until for since, until in excuses if since < end and until < end)])
                return min(counts_from + offence.allowed, end) if offence.allowed else end
    return None


def until_failure(entries: Sequence[Entry], failure: Result) -> list[Entry]:
    if (moment := failing_moment(entries, failure)) is None:
        return list(entries)
    return [*(entry for entry in entries if moment_of(entry) <= moment), {"time": moment, "type": "end"}]
