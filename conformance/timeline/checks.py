"""Statements about the cluster that can say what they expected and what they saw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from conformance.timeline.state import State


class Finding(NamedTuple):
    holds: bool
    seen: str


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
            return Finding(holds, "; ".join(deciding))

        return Check(f"{self.expected}, {word} {other.expected}", look, self.sources + other.sources)
