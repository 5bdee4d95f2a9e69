"""Groups the failures of a run by what they have in common, so that one bug reads as one."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.failing_steps import step_name
from conformance.reporting.results import STANDINGS, Result, upstream_url
from conformance.verdicts import slug

BUG, BUG_REPORTS = "bug/", "bugs"


@dataclass(frozen=True)
class Bug:
    results: list[Result]  # the most urgent first, and each part after its case

    @property
    def lead(self) -> Result:
        """The result whose evidence its report shows."""
        return self.results[0]

    @property
    def upstream(self) -> str:
        return next((result.upstream for result in self.results if result.upstream), "")

    @property
    def id(self) -> str:
        """It does not depend on what is excused, so a waiver does not rename its bug."""
        first = min(self.results, key=lambda result: (not result.is_case, result.id))
        return bug_id(self.upstream) if self.upstream else BUG + first.id

    @property
    def names(self) -> set[str]:
        """The ids that it has in runs that select fewer of its cases."""
        return {name for result in self.results for name in names_of(result)}

    @property
    def standing(self) -> str:
        return min((result.standing for result in self.results), key=STANDINGS.index)

    @property
    def report(self) -> str:
        """Its file, below the `--out` folder."""
        return f"{BUG_REPORTS}/{self.id.removeprefix(BUG).replace('/', '.')}.md"

    def as_saved(self) -> dict[str, Any]:
        saved = {"id": self.id, "standing": self.standing, "upstream": self.upstream, "report": self.report}
        return {**saved, "results": [result.id for result in self.results]}


def bug_id(upstream: str) -> str:
    return BUG + slug(upstream.partition("/")[2] if upstream_url(upstream) else upstream)


def names_of(result: Result) -> list[str]:
    return [BUG + result.id, *([bug_id(result.upstream)] if result.upstream else [])]


def bugs_of(results: Sequence[Result]) -> list[Bug]:
    """Each failure is in exactly one. The most urgent come first."""
    failures = {result.id: result for result in results if result.verdict == "failed"}
    groups = {name: [result] for name, result in failures.items()}

    def join(one: str, other: str) -> None:
        joined = groups[one] + groups[other]
        issues = {bug_id(result.upstream) for result in joined if result.upstream}
        if groups[one] is not groups[other] and len(issues) < 2:
            groups.update(dict.fromkeys((result.id for result in joined), joined))

    first_with: dict[Hashable, str] = {}
    with_parts = {result.seen_in for result in failures.values() if result.is_part}
    for name, result in sorted(failures.items()):
        for trait in _traits(result, name in with_parts):
            join(first_with.setdefault(trait, name), name)
    for name, offence in sorted(failures.items()):
        cases = offence.shown_by if offence.is_invariant else []
        # One that also shows elsewhere, or is advisory under a required case, has a cause of its own.
        if cases and all(case in failures and groups[case] is groups[cases[0]] for case in cases):
            is_alike = any(failures[case].level == offence.level for case in cases)
            if is_alike and all(result.is_invariant for result in groups[name]):
                join(cases[0], name)
    places = {name: place for place, name in enumerate(failures)}
    bugs = [_ordered(group, places) for group in {id(group): group for group in groups.values()}.values()]
    return sorted(bugs, key=lambda bug: (STANDINGS.index(bug.standing), places[bug.lead.id]))


def _traits(failure: Result, has_parts: bool) -> Iterator[Hashable]:
    """Two failures that share one are taken for the same bug."""
    if failure.upstream:
        yield bug_id(failure.upstream)
    if failure.is_invariant:
        yield failure.id.rpartition("/")[0], failure.level, frozenset(failure.shown_by)
    elif failure.is_part:
        yield "case", failure.seen_in
        yield "part", failure.id.rpartition("/")[2]
    elif has_parts:  # they say what is wrong, and its step does not
        yield "case", failure.id
    elif not failure.is_finding:  # the explorer names those by their causes
        steps, scenario = frozenset(failure.failing_steps), failure.id.partition("/")[0]
        if scenario not in ("plan", "experiment"):
            yield "step", scenario, steps
        # Many scenarios share a wait such as "the target is ready", so they must also have seen the same.
        if seen := failure.message.partition("\nSeen")[2].partition(": ")[2]:
            yield "seen", steps, step_name(seen)


def _ordered(group: list[Result], places: dict[str, int]) -> Bug:
    by_id = {result.id: result for result in group}

    def rank(result: Result) -> tuple[object, ...]:
        case = by_id.get(result.seen_in, result) if result.is_part else result
        return STANDINGS.index(case.standing), not case.is_case, places[case.id], result.is_part, places[result.id]

    return Bug(sorted(group, key=rank))
