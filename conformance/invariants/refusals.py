"""Requests for which the target's accounts lack the permission."""

from collections.abc import Iterator

from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence
from conformance.kube.api import POD
from conformance.kube.objects import is_terminating, name_of
from conformance.timeline.state import Entry
from conformance.verdicts import Level

_RACE_SECONDS = 10  # a pod and its roles come and go together, but not at the same instant
# To clean up after a disabled operand, the operator lists a kind that it never makes, and goes on when it is refused.
_EXPECTED = {("gpu-operator", "list", "cronjobs")}


def _refusals(history: History) -> Iterator[Offence]:
    ended: dict[str, float] = {}
    for entry in history.of_type("object"):
        if entry["object"]["kind"] == POD.name and (entry["change"] == "DELETED" or is_terminating(entry["object"])):
            ended.setdefault(name_of(entry["object"]), entry["time"])
    granted: dict[tuple[str, str, str], float] = {}
    for request in reversed(_requests(history)):
        account, verb, resource = right = request["account"], request["verb"], request["resource"]
        if not request["forbidden"]:
            granted[right] = request["at"]
            continue
        over_at = min(granted.get(right, float("inf")), ended.get(request["pod"], float("inf")))
        if over_at - request["at"] > _RACE_SECONDS:
            seen = f"the account {account} may not {verb} {resource}"
            is_expected = (account.partition(":")[2], verb, resource) in _EXPECTED
            level: Level = (
                "advisory" if is_expected or resource == "events" else "required"
            )  # nothing depends on events
            yield Offence(f"{verb}-{resource}", seen, level, span=(request["at"],) * 2)


def _requests(history: History) -> list[Entry]:
    return [request for request in history.of_type("request") if request["account"].startswith(f"{history.namespace}:")]


NO_FORBIDDEN = Invariant(
    "no-forbidden",
    "The target's accounts MUST have the permissions that it uses.",
    _refusals,
    needs_audit=True,
    applies=lambda history: history.has_run_a_container or bool(_requests(history)),  # granted reads are not recorded
)
