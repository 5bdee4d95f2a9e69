"""A change in words."""

import difflib
import json
import shlex
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from conformance.oracles.snapshots import kind_in, spelled
from conformance.reporting.diff.changes import REQUESTS, RUNS, Change, Part
from conformance.reporting.diff.facts import FIELDS, RESTARTS, RIGHTS

_MAX_VALUE, _MAX_PART, _MAX_LINES, _MAX_NAMED = 160, 240, 40, 3
_CLAIMS = {RESTARTS: "restarts the pods of", REQUESTS: "makes the request", RUNS: ""}


class Words(NamedTuple):
    places: str
    sentence: str
    script: str = ""  # as a unified diff


def in_words(change: Change) -> Words:
    places, old, new = listed(change.places, most=12), change.old, change.new
    kind, verb = kind_in(next(iter(change.places))), "added" if old is None else "removed"
    where = spelled(change.path).removeprefix("spec.template.spec.").replace("[*]", "")
    present = new if old is None else old
    if kind in _CLAIMS:
        return Words("The target", " ".join(filter(None, ["now" if new else "no longer", _CLAIMS[kind], where])))
    if change.path == (RIGHTS,):
        return Words(places, f"{'may now' if old is None else 'may no longer'} {_rights(present)}")
    if not change.path:
        rights = Part({path[1:]: True for path in present if path[0] == RIGHTS})
        return Words(places, verb + (f"; may {_rights(rights)}" if rights else ""))
    if old is None or new is None:
        shown = present.get(("(type)",), "") if kind == FIELDS and isinstance(present, Part) else _shown(present)
        return Words(places, f"{verb} {where}" + f": {shown}" * bool(shown))
    before, after = _as_text(old), _as_text(new)
    if "\n" in before + after or max(len(before), len(after)) > _MAX_VALUE:
        return Words(places, f"changed {where}", _unified(before, after))
    return Words(places, f"changed {where} from {_shown(old)} to {_shown(new)}")


def listed(names: Iterable[str], most: int = _MAX_NAMED) -> str:
    distinct = [*dict.fromkeys(names)]
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if distinct[most:] else "")


def _rights(part: Part) -> str:
    verbs = defaultdict(list)
    for verb, _, subject in (path[0].partition(" ") for path in sorted(part)):
        verbs[subject].append(verb)
    subjects = defaultdict(list)
    for subject, own in sorted(verbs.items()):
        subjects["/".join(own)].append(subject)
    return "; ".join(f"{own} {', '.join(names)}" for own, names in subjects.items())


def _shown(value: Any) -> str:
    if isinstance(value, Part):
        pairs = (
            f"{spelled(path)}={_shown(inner)}" for path, inner in value.items() if path[-1:] != ("name",) or path[1:]
        )
        text, most = ", ".join(pairs) if value else "null", _MAX_PART
    else:
        text, most = json.dumps(value, ensure_ascii=False), _MAX_VALUE
    return text if len(text) <= most else text[:most] + "…"


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return "\n".join(value) if any("\n" in word for word in value) else shlex.join(value)
    return value if isinstance(value, str) else _shown(value)


def _unified(old: str, new: str) -> str:
    lines = [*difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm="")][2:]
    lines = ["…" if line.startswith("@@") else line[: 3 * _MAX_VALUE] for line in lines[1:]]
    more = [f"… and {len(lines) - _MAX_LINES} more lines"] * (len(lines) > _MAX_LINES)
    return "\n".join([*lines[:_MAX_LINES], *more]) or "(only the line ends differ)"
