"""The verdict on an experiment. Chaos Toolkit calls one "completed" even if its actions failed."""

from functools import partial
from http import HTTPStatus
from typing import Any

from chaoslib.hypothesis import within_tolerance

from conformance.chaos.experiments import settings_of
from conformance.errors import Inconclusive, Violation

Document = dict[str, Any]
_CANNOT_RUN = ("exited with 126", "exited with 127")  # as a shell says it


def judge(journal: Document, last_finding: str = "") -> None:
    """Return only if the steady state held before, the whole method took effect, and the steady state held after."""
    before, after = journal["steady_states"]["before"], journal["steady_states"]["after"]
    if before and not before["steady_state_met"]:
        raise Inconclusive(f"The steady state did not hold to begin with: {_last_probe(before, last_finding)}")
    settings = settings_of(journal["experiment"])
    problem_of = partial(method_problem, configuration=settings["configuration"], secrets=settings["secrets"])
    for problem in filter(None, map(problem_of, journal["run"])):
        raise Inconclusive(f"The method did not take effect: {problem}\n{last_finding}".strip())
    if not (before and after and journal["run"]):
        raise Inconclusive(f"The experiment was {journal['status']} without a hypothesis and a method having run.")
    if not after["steady_state_met"]:
        probe, message = after["probes"][-1], f"The steady state deviated: {_last_probe(after, last_finding)}"
        if _crash(probe) or _refusal(probe).endswith(_CANNOT_RUN):
            raise Inconclusive(message)
        raise Violation(message, step=f"the steady state deviated: {probe['activity']['name']}")
    if not any(run["activity"]["type"] == "action" for run in journal["run"]):
        raise Inconclusive("The method has no action, so nothing was put to the test.")
    for problem in filter(None, map(problem_of, journal["rollbacks"])):
        raise Inconclusive(f"A rollback failed: {problem}")


def method_problem(run: Document, configuration: Document | None = None, secrets: Document | None = None) -> str:
    """In the method, a probe is evidence that a fault has the effect that the experiment is about."""
    activity, output = run["activity"], run.get("output")
    if crash := _crash(run):
        return crash
    if "tolerance" in activity:
        is_tolerated = within_tolerance(activity["tolerance"], output, configuration=configuration, secrets=secrets)
        return "" if is_tolerated else f"{activity['name']!r} missed its tolerance with {output!r}"
    if output is False:
        return f"{activity['name']!r} is not true"
    return _refusal(run)


def _refusal(run: Document) -> str:
    """Chaos Toolkit calls a process or a request that was answered a success, whatever the answer."""
    name, provider = run["activity"]["name"], run["activity"]["provider"]["type"]
    status = (run.get("output") or {}).get("status", 0) if provider in ("process", "http") else 0
    if provider == "http":
        return f"{name!r} got the status {status}" if status >= HTTPStatus.BAD_REQUEST else ""
    return f"{name!r} exited with {status}" if status else ""


def _crash(run: Document) -> str:
    if run.get("status") == "succeeded":
        return ""
    reason = "".join(run.get("exception", [])[-1:]).strip().removeprefix("chaoslib.exceptions.ActivityFailed: ")
    return f"{run['activity']['name']!r} failed: {reason}"


def _last_probe(hypothesis: Document, last_finding: str) -> str:
    run = hypothesis["probes"][-1]
    return _crash(run) or f"{run['activity']['name']!r} gave {run.get('output')!r}\n{last_finding}".strip()
