"""The results that a scenario yields beside its own: the parts of its failure, and the invariants."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.invariants import INVARIANTS
from conformance.invariants.history import History
from conformance.reporting.results import INVARIANT, Result
from conformance.timeline.reading import collector_paused
from conformance.timeline.state import Entry
from conformance.verdicts import slug


def result_of_part(case: Result, name: str, seen: str) -> Result:
    return replace(case, id=f"{case.id}/{slug(name)}", message=seen, seen_in=case.id)


@collector_paused()
def judge_invariants(timeline: Sequence[Entry], case: Result) -> list[Result]:
    """What an advisory scenario provokes is advisory too."""
    history, results = History(timeline), []
    for invariant in (rule for rule in INVARIANTS if rule.is_usual or rule.applies(history)):
        name = f"{INVARIANT}/{invariant.name}"
        usual = Result(name, "required", "passed", claim=invariant.claim, self_check=case.self_check)
        usual = replace(usual, judged_on=case.judged_on)
        offences = invariant.offences(history)
        for offence in offences:
            level = "advisory" if "advisory" in (offence.level, case.level) else usual.level
            failed = replace(
                usual,
                id=f"{name}/{slug(offence.name)}",
                verdict=offence.verdict,
                message=offence.seen,
                steps=list(offence.steps),
            )
            results.append(replace(failed, level=level, started=case.started, command=case.command, seen_in=case.id))
        verdict, reason = invariant.without_offence(history)
        if verdict == "inconclusive" or not offences:  # an offence says nothing about the part that was not recorded
            if verdict in ("inconclusive", "skipped"):
                usual, reason = replace(usual, level=case.level, command=case.command), f"In {case.id}, {reason}."
            results.append(replace(usual, verdict=verdict, message=reason))
    return results
