"""The log lines and the changes of objects in the window of a failure, cut to what fits an issue."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import yaml

from conformance.kube.api import Object
from conformance.kube.objects import name_of, pod_problem
from conformance.reporting.commands import Address
from conformance.reporting.lanes import CLUSTERS_OWN
from conformance.timeline.state import Entry

_MAX_COMPLAINTS, _MAX_OTHERS, _MAX_WIDTH = 20, 6, 400
_MAX_DIFF_LINES, _MAX_LINES_OF_ONE = 160, 40
_COMPLAINT = re.compile(r"(?i)error|fatal|panic|fail|warn|not found|denied|refused|cannot|unable")
_VARYING = re.compile(r"[0-9a-f-]{36}|\d+")
_NOISE = re.compile(r".*(Time|Timestamp|[gG]eneration|hash|last-applied-configuration|kubernetes\.io/revision)|uid")
_ORDER = ("DaemonSet", "Deployment", "Node", "Pod")  # after the target's resources, and before the rest


class _Line(NamedTuple):
    at: float
    source: str
    text: str


def log_lines(logs: Mapping[str, str], entries: Sequence[Entry], begin: float, end: float) -> str:
    """`logs` are by pod. Of lines that differ only in numbers it keeps the last, and it prefers complaints."""
    lines = sorted(line for line in [*_logged(logs), *_recorded(entries)] if begin <= line.at <= end)
    distinct = {(line.source, _VARYING.sub("", line.text)): line for line in lines}.values()
    complaints = sorted(line for line in distinct if _COMPLAINT.search(line.text))[-_MAX_COMPLAINTS:]
    best = complaints + sorted(line for line in distinct if not _COMPLAINT.search(line.text))[-_MAX_OTHERS:]
    shown = [
        _cut(f"{datetime.fromtimestamp(line.at, UTC):%H:%M:%S} {line.source}: {line.text}") for line in sorted(best)
    ]
    return "\n".join([*shown, *[f"… and {len(lines) - len(best)} more"] * (len(lines) > len(best))])


def object_changes(entries: Sequence[Entry], begin: float) -> str:
    """A diff from the moment `begin` to the last entry."""
    before: dict[Address, Object] = {}
    after: dict[Address, Object] = {}
    for entry in (entry for entry in entries if entry["type"] == "object"):
        address = Address.of(entry["object"])
        if address.kind != "Event" and address.namespace not in CLUSTERS_OWN:
            for state in (before, after) if entry["time"] < begin or entry["change"] == "EXISTING" else (after,):
                state[address] = {} if entry["change"] == "DELETED" else entry["object"]

    def rank(address: Address) -> tuple[int, str]:
        is_a_resource = (after[address] or before.get(address, {})).get("apiVersion", "").startswith("nvidia.com/")
        return -1 if is_a_resource else (*_ORDER, address.kind).index(address.kind), str(address)

    lines: list[str] = []
    for address in sorted(after, key=rank):
        if len(lines) > _MAX_DIFF_LINES:
            return "\n".join([*lines, "… and more"])
        lines += _diff(address, before.get(address, {}), after[address])
    return "\n".join(lines)


def _diff(address: Address, old: Object, new: Object) -> list[str]:
    if old == new:
        return []
    if address.kind == "Pod":
        was, now = (pod and (pod_problem(pod) or f"{name_of(pod)} is ready") for pod in (old, new))
        return [_cut(f"{sign} Pod {words}") for sign, words in (("-", was), ("+", now)) if words and was != now]
    if not (old and new):
        return [f"{'+' if new else '-'} {address}"]
    first, second = (yaml.dump(_essence(found), Dumper=yaml.CSafeDumper, width=_MAX_WIDTH) for found in (old, new))
    diff = difflib.unified_diff(first.splitlines(), second.splitlines(), n=2)
    lines = ["  …" if line.startswith("@@") else _cut(line) for line in diff][3:]
    return [f"@@ {address} @@", *lines[:_MAX_LINES_OF_ONE], *["  …"] * bool(lines[_MAX_LINES_OF_ONE:])] * bool(lines)


def _essence(found: Object) -> object:
    """Without what changes at every write."""

    def quiet(data: object) -> object:
        if isinstance(data, dict):
            return {key: quiet(value) for key, value in data.items() if not _NOISE.fullmatch(key)}
        return list(map(quiet, data)) if isinstance(data, list) else data

    metadata = {key: value for key, value in found["metadata"].items() if key != "resourceVersion"}
    status = found.get("status", {})
    status = {"allocatable": status.get("allocatable")} if found["kind"] == "Node" else status
    return quiet(found | {"metadata": metadata, "status": status})


def _logged(logs: Mapping[str, str]) -> Iterator[_Line]:
    for pod, log in logs.items():
        for line in log.splitlines():
            stamp, _, text = line.partition(" ")
            with suppress(ValueError):  # the heading of a container
                yield _Line(datetime.fromisoformat(stamp).timestamp(), pod, text)


def _recorded(entries: Sequence[Entry]) -> Iterator[_Line]:
    """A case that passed has no logs, but its offences may show in these."""
    for entry in entries:
        found = entry["object"] if entry["type"] == "object" else {}
        if entry["type"] in ("panic", "panic-origin"):
            yield _Line(entry["time"], entry["pod"], entry["line"])
        elif entry["type"] == "request" and entry["forbidden"]:
            yield _Line(entry["at"], "audit log", f"{entry['account']} is refused: {entry['verb']} {entry['resource']}")
        elif found.get("kind") == "Event" and found.get("type") == "Warning":
            about = found.get("involvedObject", {}).get("name")
            yield _Line(entry["time"], f"Event on {about}", f"Warning {found.get('reason')}: {found.get('message')}")


def _cut(line: str) -> str:
    line = line.rstrip().replace("\n", " ")
    return line if len(line) <= _MAX_WIDTH else line[: _MAX_WIDTH - 1] + "…"
