"""Statements about the cluster that can say what they expected and what they saw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from conformance.timeline.state import State

_LISTED = 4


class Finding(NamedTuple):
    holds: bool
    seen: str
    parts: Mapping[str, str] = {}  # what is wrong, by a name that is the same in every run


@dataclass(frozen=True)
class Source:
    """Something that sends no events, such as a metrics page. It is read while a check that uses it is awaited."""

    name: str
    read: Callable[[State], Any]


@dataclass(frozen=True)
class Check:
    expected: str
    look: Callable[[State], Finding]
    sources: tuple[Source, ...] = ()

    def __and__(self, other: "Check") -> "Check":
        return self._combined(other, "and", all)

    def __or__(self, other: "Check") -> "Check":
        return self._combined(other, "or", any)

    def __invert__(self) -> "Check":
        def look(state: State) -> Finding:
            finding = self.look(state)
            return Finding(not finding.holds, finding.seen)

        return Check(f"not ({self.expected})", look, self.sources)

    def __bool__(self) -> bool:
        raise TypeError("a check has no truth value; pass it to the timeline, and combine checks with & and |")

    def named(self, expected: str) -> "Check":
        return Check(expected, self.look, self.sources)

    def _combined(self, other: "Check", word: str, verdict: Callable[[list[bool]], bool]) -> "Check":
        def look(state: State) -> Finding:
            findings = [self.look(state), other.look(state)]
            holds = verdict([finding.holds for finding in findings])
            deciding = dict.fromkeys(finding.seen for finding in findings if finding.holds == holds)
            return Finding(holds, "; ".join(deciding), {} if holds else {**findings[0].parts, **findings[1].parts})

        return Check(f"{self.expected}, {word} {other.expected}", look, self.sources + other.sources)


def none_of(expected: str, problems: Callable[[State], Mapping[str, str]]) -> Check:
    """A check that can be wrong in several ways at once, each of which is reported by its name."""

    def look(state: State) -> Finding:
        found = problems(state)
        more = f"; and {len(found) - _LISTED} more" if len(found) > _LISTED else ""
        return Finding(not found, "; ".join([*found.values()][:_LISTED]) + more or "nothing is wrong", found)

    return Check(expected, look)


def each_of(**checks: Check) -> Check:
    """All of them, with a result for each that fails."""

    def problems(state: State) -> Mapping[str, str]:
        return {name: finding.seen for name, check in checks.items() if not (finding := check.look(state)).holds}

    combined = none_of(", and ".join(check.expected for check in checks.values()), problems)
    return replace(combined, sources=tuple(source for check in checks.values() for source in check.sources))
