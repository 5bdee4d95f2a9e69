"""The changes between two output folders, and the file in which some are accepted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.errors import UsageError
from conformance.reporting.diff.changes import RUNS, Change, Difference, changes_between, merged
from conformance.reporting.diff.states import RESTLESS, SavedState, read_states
from conformance.reporting.own_files import STATES
from conformance.reporting.results import Run
from conformance.reporting.run_folder import read_run
from conformance.yaml_files import read_mapping

FORMAT = 1


@dataclass(frozen=True)
class Diff:
    old: Run
    new: Run
    changes: Sequence[Change]
    inputs: tuple[int, int, int]  # that both have, and that only the old one and only the new one has
    accepted: Mapping[str, str]  # the reason, by an id or a glob

    @classmethod
    def of(cls, old_folder: Path, new_folder: Path, accepted: Mapping[str, str] = {}) -> "Diff":
        old, new = read_run(old_folder), read_run(new_folder)
        if old.product != new.product:
            raise UsageError(f"one run is of {old.product} and the other of {new.product}; give two of one target")
        by_case = [_states_in(folder, run) for folder, run in ((old_folder, old), (new_folder, new))]
        rested = [{case: states for case, states in side.items() if states[0].input != RESTLESS} for side in by_case]
        before, after = (_by_input(rested[own] | _restless(by_case[own], rested[1 - own])) for own in (0, 1))
        lost = merged(_without_states([old, new], rested))
        if not (common := len(before.keys() & after.keys())) and not lost:
            raise UsageError(
                "the two runs have no input in common; make both with `explore` and the same --strategy and --seed, "
                "or both with `run` and cases such as install-ready"
            )
        counts = common, len(before) - common, len(after) - common
        return cls(old, new, [*lost, *changes_between(before, after)], counts, accepted)

    def reason_for(self, change: Change) -> str:
        return next((reason for glob, reason in self.accepted.items() if fnmatchcase(change.id, glob)), "")

    @property
    def open_changes(self) -> list[Change]:
        return [change for change in self.changes if not self.reason_for(change)]


def read_accepted(file: Path) -> dict[str, str]:
    content = read_mapping(file)
    if str(content.get("format", FORMAT)) != str(FORMAT):
        raise UsageError(f"{file} is not in format {FORMAT}; upgrade gpu-conformance to read it")
    accepted = content.get("accepted") or {}
    if content.keys() - {"format", "accepted"} or not isinstance(accepted, dict):
        raise UsageError(f"{file} must hold only `format`, and under `accepted` lines of `ID: REASON`; correct it")
    for name, reason in accepted.items():
        if isinstance(reason, dict | list | None) or not str(reason).strip():
            raise UsageError(f"{file} gives no reason for {str(name)[:60]!r}; write one after its colon")
    return {str(name).strip(): " ".join(str(reason).split()) for name, reason in accepted.items()}


def _states_in(folder: Path, run: Run) -> dict[str, list[SavedState]]:
    """By case."""
    rounds = [folder, *sorted(folder.glob("rounds/*"))]
    found = {
        result.id: [
            state
            for part in rounds
            if (file := part / "scenarios" / result.id.replace("/", ".") / STATES).is_file()
            for state in read_states(file)
        ]
        for result in run.results
        if result.is_case
    }
    return {case: states for case, states in found.items() if states}


def _restless(
    own: Mapping[str, Sequence[SavedState]], other: Mapping[str, Sequence[SavedState]]
) -> dict[str, list[SavedState]]:
    """Where only the other run's install came to rest, the last state of this one may show why."""
    return {
        case: [replace(states[0], input=other[case][0].input, requests=other[case][0].requests)]
        for case, states in own.items()
        if states[0].input == RESTLESS and case in other and other[case][0].title == states[0].title
    }


def _by_input(by_case: Mapping[str, Sequence[SavedState]]) -> dict[str, list[SavedState]]:
    by_input = defaultdict(list)
    for state in (state for states in by_case.values() for state in states):
        by_input[state.input].append(state)
    return by_input


def _without_states(
    runs: Sequence[Run], by_case: Sequence[Mapping[str, object]]
) -> Iterator[tuple[Difference, dict[str, str]]]:
    """A build that does not even install may have no facts, which must not read as no change."""
    for own, other, values in ((1, 0, (True, None)), (0, 1, (None, True))):
        for result in runs[own].results:
            is_broken = result.started and result.verdict in ("failed", "inconclusive")
            if is_broken and result.id in by_case[other] and result.id not in by_case[own]:
                yield Difference(RUNS, ("comes to rest",), *values), {result.id: result.id}
