"""`states.jsonl`: the facts at each point where the target was at rest. Each line has what differs from the last."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import UsageError
from conformance.kube.api import Object
from conformance.reporting.diff.facts import Facts

FORMAT = 1
RESTLESS = "an install that never came to rest"  # in place of an input
MAX_BYTES = 200 * 1024 * 1024
_READS, _INCIDENTAL = ("get", "list", "watch"), ("events", "leases")


@dataclass(frozen=True)
class SavedState:
    input: str  # the same in every run that takes the same steps
    title: str
    facts: Mapping[str, Facts]  # by the title of each object; one that did not change is the same dict
    requests: Collection[str] = ()
    noise: Collection[str] = ()  # as "TITLE PATH"


class StateWriter:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._last: Mapping[str, Facts] | None = None

    def add(self, state: SavedState) -> None:
        last = self._last or {}
        changed = {title: facts for title, facts in state.facts.items() if facts != last.get(title)}
        line = {
            **({"format": FORMAT, "noise": sorted(state.noise)} if self._last is None else {}),
            "input": state.input,
            "title": state.title,
            "requests": sorted(state.requests),
            "gone": sorted(last.keys() - state.facts.keys()),
            "unset": {title: sorted(last.get(title, {}).keys() - facts.keys()) for title, facts in changed.items()},
            "set": {
                title: [[path, value] for path, value in facts.items() if last.get(title, {}).get(path, ...) != value]
                for title, facts in changed.items()
            },
        }
        with self._file.open("w" if self._last is None else "a", encoding="utf-8") as file:
            print(json.dumps(line, separators=(",", ":"), default=str), file=file)
        self._last = state.facts


def read_states(file: Path) -> Iterator[SavedState]:
    """A last line that was cut off is left out."""
    if file.stat().st_size > MAX_BYTES:
        raise UsageError(f"{file} is larger than 200 MiB; give the --out folder of a run")
    facts: dict[str, Facts] = {}
    try:
        lines = [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]]
        if lines and lines[0]["format"] != FORMAT:
            raise UsageError(f"{file} has format {lines[0]['format']!r}; upgrade gpu-conformance to read it")
        for line in lines:
            facts = {title: own for title, own in facts.items() if title not in line["gone"]}
            for title, pairs in line["set"].items():
                unset = {_path(path) for path in line["unset"][title]}
                kept = {path: value for path, value in facts.get(title, {}).items() if path not in unset}
                facts[title] = kept | {_path(path): value for path, value in pairs}
            requests, noise = [*map(str, line["requests"])], [*map(str, lines[0]["noise"])]
            yield SavedState(str(line["input"]), str(line["title"]), facts, requests, noise)
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError) as error:
        raise UsageError(f"{file} is damaged ({error!r:.100}); make that run again") from error


def kinds_of_request(requests: Iterable[Object]) -> set[str]:
    """Of the writes and the refusals."""
    return {
        f"{request['verb']} {request['resource']}" + ", which is forbidden" * request["forbidden"]
        for request in requests
        if (request["forbidden"] or request["verb"] not in _READS) and request["resource"] not in _INCIDENTAL
        if not request["account"].startswith("kube-system:")
    }


def _path(saved: list[object]) -> tuple[str, ...]:
    return (str(saved[0]), *map(str, saved[1:]))
