"""What all invariants share."""

import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from conformance.invariants.history import Change, History, Span, moment_of
from conformance.invariants.index import Row
from conformance.kube.api import NODE, Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.nvidia.compute_domains import DOMAIN_LABEL
from conformance.verdicts import Level, Verdict

_HASH = re.compile(r"-[b-df-hj-np-tv-xz2-9]{5,10}$")  # in the letters that Kubernetes makes names from
_LISTED = 8
Review = tuple[
    Hashable, Iterable["Offence"]
]  # a part of the cluster, such as one node, and all that is wrong with it now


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
    steps: tuple[str, ...] = ()  # where offences of one name can have different causes, what tells those apart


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
        """The first offence of each name that no fault excuses."""
        found: dict[str, Offence] = {}
        excuses: dict[str, list[Span]] = {}
        for offence in self.suspects(history):
            if (first := found.get(offence.name)) and set(offence.steps) <= set(first.steps):
                continue
            if offence.name not in excuses:
                suspensions = history.suspensions(f"{self.name}/{offence.name}")
                excuses[offence.name] = _joined(
                    suspensions + (history.without_operator if self.awaits_operator else [])
                )
            seconds = max((end - begin for begin, end in _outside(offence.span, excuses[offence.name])), default=-1.0)
            if seconds >= offence.allowed and not (
                offence.takes_a_reconcile and seconds < history.reaction_time(offence.span)
            ):
                lasted = f", for {seconds:.0f} s" if offence.allowed else ""
                found[offence.name] = (
                    replace(first, steps=first.steps + offence.steps)
                    if first
                    else replace(offence, seen=offence.seen + lasted)
                )
        return list(found.values())

    def without_offence(self, history: History) -> tuple[Verdict, str]:
        if history.flaw:
            return "inconclusive", history.flaw
        lacks_audit = self.needs_audit and not history.of_type("audited")  # logs stand in for it on an existing cluster
        for unread in history.of_type("unread"):
            if lacks_audit or unread.get("what") in self.reads:
                return "inconclusive", f"the {unread['what']} could not be read: {unread.get('reason')}"
        if lacks_audit:
            return "skipped", "the cluster keeps no audit log; start another"
        return ("passed", "") if self.applies(history) else ("not-applicable", "No scenario gave it anything to judge.")


def lasting(
    history: History, changes: Iterable[Change], review: Callable[[Change], Iterable[Review]]
) -> Iterator[Offence]:
    """Each offence, with the span of time for which it is there without a break. `review` is given each change in
    turn, and looks again at only the parts that it can affect."""
    present: dict[Hashable, dict[tuple[str, str], tuple[Offence, float]]] = {}
    for change in changes:
        for part, offences in review(change):
            now, before = moment_of(change.entry), present.pop(part, {})
            found = {(offence.name, offence.subject): offence for offence in offences}
            if found:
                present[part] = {key: before.pop(key, (offence, now)) for key, offence in found.items()}
            yield from (replace(offence, span=(since, now)) for offence, since in before.values())
    for remaining in present.values():
        yield from (replace(offence, span=(since, history.end)) for offence, since in remaining.values())


def listed(rows: Sequence[Row], separator: str) -> str:
    """The first column of some rows. A message stays short, however large the cluster is."""
    more = f" and {len(rows) - _LISTED} more" if len(rows) > _LISTED else ""
    return separator.join(row[0] for row in rows[:_LISTED]) + more


def template_of(workload: Object) -> Object:
    """The workload's pod template, which a trimmed record may lack."""
    return {"metadata": {}, "spec": {}} | dict(workload.get("spec", {}).get("template", {}))


def stable_name(found: Object) -> str:
    """Its name, without what differs from run to run."""
    if found["kind"] == NODE.name:
        return "with-gpus"
    return "of-a-domain" if DOMAIN_LABEL in labels_of(found) else _HASH.sub("", name_of(found))


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans, and merge those that overlap."""
    joined: list[Span] = []
    for begin, end in sorted(spans):
        if joined and begin <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((begin, end))
    return joined


def _outside(span: Span, excuses: Sequence[Span]) -> Iterator[Span]:
    begin, end = span
    first = bisect_right(excuses, begin, key=lambda excuse: excuse[1])
    for excused_from, excused_to in excuses[first : bisect_right(excuses, end, key=lambda excuse: excuse[0])]:
        if begin < excused_from:
            yield begin, excused_from
        begin = excused_to
    if begin <= end:
        yield begin, end
