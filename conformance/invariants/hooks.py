"""Probes and lifecycle hooks that cannot run."""

import re
from collections.abc import Iterator

from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence
from conformance.kube.api import EVENT, POD
from conformance.kube.objects import is_terminating
from conformance.verdicts import Verdict

_CANNOT_RUN = re.compile(
    r'exec: \\*"(?P<started>[^"\\]+)\\*": (executable file not found|stat |permission denied)'
    r"|\b(?:ba)?sh: (?:.*line \d+: )?(?P<called>\S+): (command not found|No such file|Permission denied)"
    r"|\bsyntax error"
)
_HOOKS = {"FailedPreStopHook": "pre-stop", "FailedPostStartHook": "post-start"}
_KILL_SECONDS = 1.5  # near the end of the grace period, a hook may have been killed instead


def _failures(history: History) -> Iterator[Offence]:
    killed_at: dict[str, float] = {}  # by the uid of a pod
    for change in history.replay([POD, EVENT]):
        found, now = change.now, float(change.entry["time"])
        if not found or change.entry["change"] == "EXISTING":
            continue
        if change.kind == POD.name:
            if is_terminating(found):
                grace = found["metadata"].get("deletionGracePeriodSeconds", 0)
                killed_at.setdefault(found["metadata"]["uid"], now + grace)
            continue
        about, reason, message = found["involvedObject"], found.get("reason"), found.get("message", "")
        if about.get("namespace") != history.namespace:
            continue
        container = "".join(re.findall(r"\{(.*)\}", about.get("fieldPath", "")))
        if reason == "Unhealthy" and (failure := _CANNOT_RUN.search(message)):
            # A program without a path may be one that only the real image has.
            program = failure["started"] or failure["called"] or "/"
            verdict: Verdict = "failed" if "/" in program and "/bin/" not in program[:9] else "inconclusive"
            yield Offence(f"probe-of-{container}", f"{container}: {message[:300]}", span=(now, now), verdict=verdict)
        elif reason in _HOOKS:
            is_in_time = reason != "FailedPreStopHook" or now < killed_at.get(about.get("uid"), 0) - _KILL_SECONDS
            if is_in_time:
                yield Offence(f"{_HOOKS[reason]}-of-{container}", f"{container}: {message[:300]}", span=(now, now))


HOOKS_RUN = Invariant(
    "hooks-run",
    "Every probe MUST be able to run, and every lifecycle hook MUST succeed.",
    _failures,
    applies=lambda history: history.has_run_a_container,
)
