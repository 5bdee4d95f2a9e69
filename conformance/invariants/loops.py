"""Controllers that never come to rest."""

import json
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from conformance.invariants.history import History
from conformance.invariants.invariant import Invariant, Offence, stable_name
from conformance.kube.api import EVENT, NODE, POD, Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.setups import Feature
from conformance.targets.sources.membership import is_housed_or_owned
from conformance.timeline.state import Entry

_REACTION_SECONDS = 5  # after an input, in which nothing counts
_CREATIONS, _REWRITES = 4, 6  # of one object, between two inputs
_RESOURCES = [feature.kind.name for feature in Feature]


def _loops(history: History) -> Iterator[Offence]:
    inputs = sorted(_inputs(history))
    counts: defaultdict[tuple[int, str, str, str], list[float]] = defaultdict(list)
    names = {}
    for entry, verb in _writes(history):
        names[name_of(entry["object"])] = stable_name(entry["object"])
        if (latest := bisect(inputs, entry["time"])) and entry["time"] - inputs[latest - 1] >= _REACTION_SECONDS:
            counts[latest, verb, entry["object"]["kind"], name_of(entry["object"])].append(entry["time"])
    for (_, verb, kind, name), times in counts.items():
        seen = f"{kind} {name} was {verb} {len(times)} times in {times[-1] - times[0]:.0f} s, with no new input"
        if len(times) >= (_CREATIONS if verb == "created" else _REWRITES):
            yield Offence(
                f"{verb}-{kind.lower()}-{names[name]}",
                seen,
                "required" if verb == "created" else "advisory",
                span=(times[0], times[-1]),
            )


def _inputs(history: History) -> Iterator[float]:
    seen = set()
    for entry in history.entries:
        if entry["type"] in ("start", "fault", "input"):
            yield entry["time"]
        elif entry["type"] == "object" and (changed := entry["object"])["kind"] in _RESOURCES:
            request = changed["metadata"]["uid"], changed["metadata"]["generation"]
            if request not in seen:
                seen.add(request)
                yield entry["time"]


def _writes(history: History) -> Iterator[tuple[Entry, str]]:
    """Creations, and rewrites: changes that bring back what the object had before, which progress never does."""
    latest: dict[str, Object] = {}
    earlier: set[tuple[str, int]] = set()
    for entry in history.of_type("object"):
        if _is_written_by_target(changed := entry["object"], history):
            uid, content = changed["metadata"]["uid"], _content(changed)
            is_back = False
            if content != latest.get(uid):
                version = uid, hash(json.dumps(content, sort_keys=True))
                latest[uid], is_back = content, version in earlier
                earlier.add(version)
            if entry["change"] == "ADDED" or is_back:
                yield entry, "created" if entry["change"] == "ADDED" else "rewritten"


def _is_written_by_target(changed: Object, history: History) -> bool:
    if changed["kind"] == NODE.name:
        return history.has_gpus(changed)
    if changed["kind"] in (POD.name, EVENT.name):
        return False
    return is_housed_or_owned(changed, history.namespace)


def _content(changed: Object) -> Object:
    rest = {key: value for key, value in changed.items() if key not in ("metadata", "status")}
    return rest | {"labels": labels_of(changed), "annotations": changed["metadata"].get("annotations")}


def _has_objects(history: History) -> bool:
    return any(_is_written_by_target(entry["object"], history) for entry in history.of_type("object"))


QUIESCENCE = Invariant(
    "quiescence",
    "While its inputs are quiet, the target MUST NOT keep creating or rewriting an object.",
    _loops,
    applies=_has_objects,
)
