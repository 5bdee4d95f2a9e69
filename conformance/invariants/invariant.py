"""What all invariants share."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from conformance.clusters.api import NODE, Kind, Object
from conformance.invariants.history import History, Span, moment_of
from conformance.reporting.results import Level, Verdict
from conformance.targets.compute_domains import DOMAIN_LABEL
from conformance.targets.pod_status import labels_of, name_of
from conformance.timeline.state import State

_HASH = re.compile(r"-[b-df-hj-np-tv-xz2-9]{5,10}$")  # in the letters that Kubernetes makes names from
Look = Callable[[State], Iterable["Offence"]]


@dataclass(frozen=True)
class Offence:
    name: str  # the same in every run
    seen: str
    level: Level = "required"
    subject: str = ""  # tells apart offences of one name that are timed apart
    span: Span = (0.0, 0.0)
    allowed: float = 0.0  # seconds, for a correct controller to react
    verdict: Verdict = "failed"
    takes_a_reconcile: bool = False  # so the operator's reaction time is allowed, if that is longer


@dataclass(frozen=True)
class Invariant:
    name: str
    claim: str
    suspects: Callable[[History], Iterable[Offence]]
    awaits_operator: bool = False  # the time without one does not count
    needs_audit: bool = False
    applies: Callable[[History], bool] = lambda history: True  # whether the record shows what it judges
    is_usual: bool = True  # otherwise it has a result only where it applies
    reads: tuple[str, ...] = ()  # what it needs beside the API's objects, as an `unread` entry names it

    def offences(self, history: History) -> list[Offence]:
        """The first of each name that nothing excuses."""
        found: dict[str, Offence] = {}
        for offence in self.suspects(history):
            excuses = history.suspensions(f"{self.name}/{offence.name}")
            excuses += history.without_operator if self.awaits_operator else []
            seconds = max((end - begin for begin, end in _outside(offence.span, excuses)), default=-1.0)
            needed = history.reaction_time(offence.span) if offence.takes_a_reconcile else 0
            if seconds >= max(offence.allowed, needed):
                lasted = f", for {seconds:.0f} s" if offence.allowed else ""
                found.setdefault(offence.name, replace(offence, seen=offence.seen + lasted))
        return list(found.values())

    def without_offence(self, history: History) -> tuple[Verdict, str]:
        if history.flaw:
            return "inconclusive", history.flaw
        for unread in history.of_type("unread"):
            if unread.get("what") in self.reads:
                return "inconclusive", f"the {unread['what']} could not be read: {unread.get('reason')}"
        if self.needs_audit and not history.of_type("audited"):
            return "skipped", "the cluster keeps no audit log; start another"
        return ("passed", "") if self.applies(history) else ("not-applicable", "No scenario gave it anything to judge.")


def lasting(history: History, kinds: Collection[Kind], look: Look) -> Iterator[Offence]:
    """Each offence that `look` finds, with the span of time for which it does so without a break."""
    present: dict[tuple[str, str], Offence] = {}
    for entry, state in history.replay(kinds):
        now, found = moment_of(entry), {(each.name, each.subject): each for each in look(state)}
        for key in present.keys() - found.keys():
            ended = present.pop(key)
            yield replace(ended, span=(ended.span[0], now))
        for key in found.keys() - present.keys():
            present[key] = replace(found[key], span=(now, history.end))
    yield from present.values()


def stable_name(found: Object) -> str:
    """Its name, without what differs from run to run."""
    if found["kind"] == NODE.name:
        return "with-gpus"
    return "of-a-domain" if DOMAIN_LABEL in labels_of(found) else _HASH.sub("", name_of(found))


def _outside(span: Span, excuses: Sequence[Span]) -> Iterator[Span]:
    begin, end = span
    for excused_from, excused_to in sorted(excuses):
        if begin < excused_from <= end:
            yield begin, excused_from
        if excused_from <= end and excused_to > begin:
            begin = excused_to
    if begin <= end:
        yield begin, end
