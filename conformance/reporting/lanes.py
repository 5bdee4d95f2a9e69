"""Turns a saved timeline into rows of coloured spans on one time axis."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from conformance.timeline.fault_uses import fault_uses
from conformance.timeline.reading import collector_paused
from conformance.timeline.reading import read_timeline as read_timeline

Tone = Literal["good", "bad", "waiting", "fault", "plain"]
Entry = dict[str, Any]
_GROUPS = ("Conditions", "Generations", "Pods")
CLUSTERS_OWN = ("kube-system", "local-path-storage")


@dataclass
class Span:
    start: float
    end: float
    label: str
    tone: Tone


@dataclass
class Lane:
    group: str
    name: str
    spans: list[Span] = field(default_factory=list)
    restarts: list[float] = field(default_factory=list)


@dataclass
class Chart:
    seconds: float
    lanes: list[Lane]
    failed_at: float | None
    steps: list[tuple[float, str]] = field(default_factory=list)  # when each began, and its title


def after_setup(entries: Sequence[Entry]) -> float:
    """When the case itself began. That is at once if it shares an installation, or never got beyond making it."""
    paces = (at for at, entry in enumerate(entries) if entry["type"] == "pace")
    first = next(paces, len(entries))
    goes_on = any(entry["type"] == "step" for entry in entries[first:])
    return float(entries[first if goes_on else 0]["time"]) if entries else 0.0


def since(chart: Chart, second: float) -> Chart:
    """The rest of a chart, with that moment as its zero."""
    lanes = [
        replace(
            lane,
            spans=[
                replace(span, start=max(span.start - second, 0), end=span.end - second)
                for span in lane.spans
                if span.end > second or span.start >= second
            ],
            restarts=[at - second for at in lane.restarts if at >= second],
        )
        for lane in chart.lanes
    ]
    return Chart(
        max(chart.seconds - second, 1.0),
        [lane for lane in lanes if lane.spans],
        None if chart.failed_at is None else chart.failed_at - second,
        [(at - second, title) for at, title in chart.steps if at >= second],
    )


def unchanging(chart: Chart) -> list[Lane]:
    """Those that tell nothing. Trouble does, and so does a state that stands still while its condition moves."""
    end = max((span.end for lane in chart.lanes for span in lane.spans), default=0)

    def is_still(lane: Lane) -> bool:
        spans = [(span.start, span.end, span.tone in ("good", "plain")) for span in lane.spans]
        return not lane.restarts and spans in ([], [(0, end, True)])

    moving = {lane.name.split()[0] for lane in chart.lanes if lane.group == "Conditions" and not is_still(lane)}
    still = filter(is_still, chart.lanes)
    return [lane for lane in still if lane.group != "Conditions" or lane.name.split()[0] not in moving]


@collector_paused()
def chart_of(entries: list[Entry]) -> Chart:
    origin = entries[0]["time"]
    end = max(entries[-1]["time"] - origin, 1.0)
    lanes: dict[tuple[str, str], Lane] = {}
    restart_counts: dict[str, int] = {}
    owners: dict[tuple[str, str], str] = {}
    for entry in entries:
        at = entry["time"] - origin
        for group, name, look in _readings(entry):
            lane = lanes.setdefault((group, name), Lane(group, name))
            uid = entry.get("object", {}).get("metadata", {}).get("uid", "")
            if group == "Pods":
                if uid in restart_counts and owners[group, name] != uid:
                    continue  # a late word from a pod that has been replaced
                count = sum(status["restartCount"] for status in _containers(entry["object"]))
                lane.restarts += [at] * (count > restart_counts.get(uid, count))
                restart_counts[uid], owners[group, name] = count, uid
            _continue(lane, at, end, look)
    failure = next((entry["time"] - origin for entry in entries if entry["type"] == "failure"), None)
    others = sorted(lanes.values(), key=lambda lane: _GROUPS.index(lane.group))
    steps = [(entry["time"] - origin, entry["title"]) for entry in entries if entry["type"] == "step"]
    return Chart(end, [*_fault_lanes(entries, origin, end), *others], failure, steps)


def _fault_lanes(entries: list[Entry], origin: float, end: float) -> list[Lane]:
    """Faults with one title share a lane, unless they overlap."""
    lanes: dict[str, list[Lane]] = {}
    for use in fault_uses(entries):
        title = use.begin["title"]
        span = Span(use.begin["time"] - origin, min(use.ended_at - origin, end), use.begin["name"], "fault")
        same = lanes.setdefault(title, [])
        if not (free := next((lane for lane in same if lane.spans[-1].end <= span.start), None)):
            same.append(free := Lane("Faults", f"{title} ({len(same) + 1})" if same else title))
        free.spans.append(span)
    return [lane for same in lanes.values() for lane in same]


def _continue(lane: Lane, at: float, end: float, look: tuple[str, Tone] | None) -> None:
    if lane.spans and lane.spans[-1].end == end:
        if (lane.spans[-1].label, lane.spans[-1].tone) == look:
            return
        lane.spans[-1].end = at
    if look:
        lane.spans.append(Span(at, end, *look))


def _readings(entry: Entry) -> Iterator[tuple[str, str, tuple[str, Tone] | None]]:
    """For each lane that an entry touches: its group, its name, and how it looks from now on."""
    if entry["type"] != "object":
        return
    changed, exists = entry["object"], entry["change"] != "DELETED"
    kind, name, status = changed["kind"], changed["metadata"]["name"], changed.get("status", {})
    if changed["metadata"].get("namespace") in CLUSTERS_OWN:
        return
    if changed["apiVersion"].startswith("nvidia.com/"):
        state = status.get("state")
        yield (
            "Conditions",
            f"{kind} state",
            (state, "good" if state == "ready" else "waiting") if exists and state else None,
        )
        yield "Conditions", f"{kind} condition", _condition(status) if exists else None
    if kind == "DaemonSet" or changed["apiVersion"].startswith("nvidia.com/"):
        title = name if kind == "DaemonSet" else kind
        yield "Generations", title, (f"generation {changed['metadata']['generation']}", "plain") if exists else None
    if kind == "Pod" and "nodeName" in changed["spec"]:
        workload = changed["metadata"].get("labels", {}).get("app") or changed["metadata"].get("generateName", name)
        node = re.sub(r"^gpu-conformance-cluster-\w+-", "", changed["spec"]["nodeName"])
        yield "Pods", f"{workload.rstrip('-')} @ {node}", _pod(changed) if exists else None


def _condition(status: Entry) -> tuple[str, Tone] | None:
    true = {each["type"]: each for each in status.get("conditions", []) if each["status"] == "True"}
    if error := true.get("Error"):
        return f"Error: {error.get('reason')}", "bad" if error.get("reason") == "ReconcileFailed" else "waiting"
    return ("Ready", "good") if "Ready" in true else None


def _containers(pod: Entry) -> list[Entry]:
    return list(pod["status"].get("containerStatuses", []))


def _pod(pod: Entry) -> tuple[str, Tone]:
    containers = _containers(pod)
    if "deletionTimestamp" in pod["metadata"]:
        return "terminating", "plain"
    if pod["status"].get("phase") == "Succeeded":
        return "done", "good"
    if containers and all(each["ready"] for each in containers):
        return "ready", "good"
    stopped = [each for each in containers if "running" not in each["state"] and "containerID" in each]
    if stopped:
        is_clean = all(each["state"].get("terminated", {}).get("exitCode") == 0 for each in stopped)
        return ("exited", "plain") if is_clean else ("crashed", "bad")
    return "not ready" if pod["status"].get("phase") == "Running" else "initialising", "waiting"
