"""A saved timeline, in the order in which things happened."""

import math
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from conformance.clusters.api import POD, Kind
from conformance.targets.pod_status import controller_pods, is_terminating, is_up, runs
from conformance.targets.setups import NAMESPACE
from conformance.timeline.state import Entry, State

Span = tuple[float, float]
_TAKEOVER_SECONDS = 25  # for a new operator to get the lease of the last


def moment_of(entry: Entry) -> float:
    """What comes from a log is entered later than it happened."""
    return float(entry["at" if "at" in entry else "time"])


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        whole = next((entries[:at] for at, entry in enumerate(entries) if entry["type"] == "gap"), entries)
        comparisons = [entry for entry in entries[len(whole) :] if entry["type"] == "compared"]
        self.entries = sorted([*whole, *comparisons], key=moment_of)
        self.namespace: str = next((each.get("namespace", NAMESPACE) for each in self.of_type("start")), NAMESPACE)
        self.end = max(map(moment_of, whole), default=0.0)

    def of_type(self, entry_type: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["type"] == entry_type]

    def replay(self, kinds: Collection[Kind]) -> Iterator[tuple[Entry, State]]:
        """Each change to those kinds or to a kernel module, with the one state that moves along."""
        state, names = State(self.namespace), {kind.name for kind in kinds}
        for entry in self.entries:
            is_watched = entry["type"] == "object" and entry["object"]["kind"] in names
            if is_watched or (entry["type"] == "observation" and "at" in entry):
                state.apply(entry)
                yield entry, state

    def reaction_time(self, span: Span) -> float:
        """What the operator needed around then."""
        return max((seconds for (begin, end), seconds in self._laps if begin <= span[1] and span[0] <= end), default=0)

    @cached_property
    def _laps(self) -> list[tuple[Span, float]]:
        """Each `pace` entry covers the time since the one before."""
        paces = self.of_type("pace")
        spans = pairwise([-math.inf, *map(moment_of, paces)])
        return [(span, float(pace["reaction_time"])) for span, pace in zip(spans, paces, strict=True)]

    def suspensions(self, offence: str) -> list[Span]:
        """The times of the faults that excuse INVARIANT/OFFENCE."""
        faults, spans = self.of_type("fault"), []
        for at, begin in enumerate(faults):
            if any(fnmatchcase(offence, pattern) for pattern in begin.get("suspends", [])):
                ends = (
                    each["time"] for each in faults[at:] if each["phase"] == "end" and each["title"] == begin["title"]
                )
                spans.append((begin["time"], next(ends, math.inf)))
        return spans

    @cached_property
    def without_operator(self) -> list[Span]:
        """The times from the end of one operator until the next is in charge."""
        spans: list[Span] = []
        running: set[str] = set()
        for entry, state in self.replay([POD]):
            now = {run for pod in controller_pods(state) if is_up(pod) and not is_terminating(pod) for run in runs(pod)}
            if running - now:
                spans.append((moment_of(entry), math.inf))
            if now and now != running:
                spans = [(begin, min(end, moment_of(entry) + _TAKEOVER_SECONDS)) for begin, end in spans]
            running = now
        return spans
