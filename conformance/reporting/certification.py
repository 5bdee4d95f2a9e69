"""What a run says about a whole profile."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from conformance.reporting.results import Result, Run
from conformance.verdicts import Level

Status = Literal["conformant", "partial", "failed"]


class Standing(NamedTuple):
    status: Status
    reasons: list[str]


def standing_of(run: Run, cases: Mapping[str, Level]) -> Standing:
    """Failing in a baseline excuses nothing here. The invariants count for every profile."""
    own = [each for each in run.results if each.is_invariant or (each.seen_in or each.id) in cases]
    required = [each for each in own if each.level == "required"]
    if failed := [each.id for each in required if each.verdict == "failed" and not each.is_waived]:
        return Standing("failed", [f"{name} failed" for name in failed])
    present = {each.id for each in own}
    reasons = [f"{name} did not run" for name, level in cases.items() if level == "required" and name not in present]
    reasons += [
        f"{each.id} is {'waived' if each.verdict == 'failed' else each.verdict}" for each in _unproven(required)
    ]
    if run.target.get("self_check") or any(each.self_check and each.verdict == "passed" for each in required):
        reasons.append("it is a self-check")
    if not any(each.is_case and each.verdict == "passed" for each in own):
        reasons.append("no case passed")
    return Standing("partial" if reasons else "conformant", reasons)


def _unproven(results: Sequence[Result]) -> list[Result]:
    return [each for each in results if each.verdict not in ("passed", "not-applicable")]
