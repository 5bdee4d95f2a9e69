"""The verdict on an experiment. Chaos Toolkit calls one "completed" even if its actions failed."""

from typing import Any

from conformance.errors import Inconclusive, Violation

Document = dict[str, Any]


def judge(journal: Document, last_finding: str = "") -> None:
    """Return only if the steady state held before, the whole method took effect, and the steady state held after."""
    before, after = journal["steady_states"]["before"], journal["steady_states"]["after"]
    if before and not before["steady_state_met"]:
        raise Inconclusive(f"The steady state did not hold to begin with: {_last_probe(before, last_finding)}")
    for problem in filter(None, map(method_problem, journal["run"])):
        raise Inconclusive(f"The method did not take effect: {problem}\n{last_finding}".strip())
    if not (before and after and journal["run"]):
        raise Inconclusive(f"The experiment was {journal['status']} without a hypothesis and a method having run.")
    if not after["steady_state_met"]:
        verdict = Inconclusive if _crash(after["probes"][-1]) else Violation
        raise verdict(f"The steady state deviated: {_last_probe(after, last_finding)}")
    for problem in filter(None, map(_crash, journal["rollbacks"])):
        raise Inconclusive(f"A rollback failed: {problem}")


def method_problem(run: Document) -> str:
    """In the method, a probe is evidence that a fault has the effect that the experiment is about."""
    is_false = run["activity"]["type"] == "probe" and run.get("output") is False
    return f"{run['activity']['name']!r} is not true" if is_false else _crash(run)


def _crash(run: Document) -> str:
    output = run.get("output")
    if run["activity"]["provider"]["type"] == "process" and run["activity"]["type"] == "action" and output:
        return f"{run['activity']['name']!r} exited with {output['status']}" if output["status"] else ""
    if run.get("status") == "succeeded":
        return ""
    reason = "".join(run.get("exception", [])[-1:]).strip().removeprefix("chaoslib.exceptions.ActivityFailed: ")
    return f"{run['activity']['name']!r} failed: {reason}"


def _last_probe(hypothesis: Document, last_finding: str) -> str:
    run = hypothesis["probes"][-1]
    return _crash(run) or f"{run['activity']['name']!r} gave {run.get('output')!r}\n{last_finding}".strip()
