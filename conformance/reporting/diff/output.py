"""A diff for the terminal, as Markdown, as a page and as JSON."""

import html
import json
import re
from collections.abc import Iterator
from itertools import groupby
from textwrap import indent
from typing import NamedTuple

from conformance.oracles.snapshots import spelled
from conformance.reporting.diff.changes import SECTIONS, Change, Part
from conformance.reporting.diff.comparison import FORMAT, Diff
from conformance.reporting.diff.wording import in_words, listed
from conformance.reporting.results import printable

_STYLE = (
    "body{font:15px/1.5 sans-serif;max-width:70em;margin:2em auto;padding:0 1em;color:#1d2733}h3{font-size:1em;"
    "margin:1em 0 0}ul{margin:0}li{overflow-wrap:anywhere}small{color:#5c6773}pre{background:#f3f5f7;padding:.5em;"
    "white-space:pre-wrap}"
)


class _Line(NamedTuple):
    sentence: str
    script: str
    remark: str


def as_text(diff: Diff) -> Iterator[str]:
    for section, places in _outline(diff):
        yield f"{section}:"
        for place, lines in places:
            yield f"  {place}"
            for line in lines:
                yield f"    {line.sentence}  [{line.remark}]" + indent(f"\n{line.script}", " " * 6).rstrip()
        yield ""
    yield from _facts(diff)


def as_markdown(diff: Diff) -> Iterator[str]:
    yield "## What changed\n"
    yield " ".join(map(_escaped, _facts(diff)))
    for section, places in _outline(diff):
        yield f"\n### {section}"
        for place, lines in places:
            yield f"\n**{_escaped(place)}**\n"
            for line in lines:
                yield f"- {_code(line.sentence)} <sub>{_escaped(line.remark)}</sub>"
                if line.script:
                    fence = _longer_than_any("`", line.script, at_least=3)
                    yield indent(f"{fence}diff\n{line.script}\n{fence}", "  ")


def as_page(diff: Diff) -> Iterator[str]:
    policy = "default-src 'unsafe-inline'"
    yield f'<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    yield f"<title>What changed</title><style>{_STYLE}</style><h1>What changed</h1>"
    yield from (f"<p>{html.escape(fact)}</p>" for fact in _facts(diff))
    for section, places in _outline(diff):
        yield f"<h2>{section}</h2>"
        for place, lines in places:
            yield f"<h3>{html.escape(place)}</h3><ul>"
            for sentence, script, remark in (map(html.escape, line) for line in lines):
                yield f"<li>{sentence} <small>{remark}</small>" + f"<pre>{script}</pre>" * bool(script) + "</li>"
            yield "</ul>"


def as_json(diff: Diff) -> Iterator[str]:
    def value(side: object) -> object:
        return {spelled(path): inner for path, inner in side.items()} if isinstance(side, Part) else side

    changes = [
        {
            "id": change.id,
            "section": change.section,
            "objects": [*change.places],
            "path": change.path,
            "old": value(change.old),
            "new": value(change.new),
            "summary": in_words(change).sentence,
            "inputs": [*dict.fromkeys(change.inputs.values())],
            "accepted": diff.reason_for(change),
        }
        for change in diff.changes
    ]
    inputs = dict(zip(("common", "only_old", "only_new"), diff.inputs, strict=True))
    sides = {"old": diff.old.title, "new": diff.new.title}
    yield json.dumps({"format": FORMAT, **sides, "inputs": inputs, "changes": changes}, indent=1)


def _facts(diff: Diff) -> Iterator[str]:
    common, only_old, only_new = diff.inputs
    accepted = len(diff.changes) - len(diff.open_changes)
    count = f"{len(diff.changes)} change{'s' * (len(diff.changes) != 1)}" if diff.changes else "No change"
    between = printable(f"from {diff.old.title} to {diff.new.title}")
    yield f"{count}{f', {accepted} accepted,' * bool(accepted)} {between}, over {common} inputs that both runs have."
    if only_old or only_new:
        yield f"Not compared: {only_old} inputs of the first run, and {only_new} of the second."
    if diff.old.target.get("values") != diff.new.target.get("values"):
        yield "The runs may have had different chart values, which would show as changes too."


def _outline(diff: Diff) -> Iterator[tuple[str, list[tuple[str, list[_Line]]]]]:
    def line(change: Change) -> _Line:
        words, reason = in_words(change), diff.reason_for(change)
        inputs = "every input" if len(change.inputs) == diff.inputs[0] else listed(change.inputs.values(), most=2)
        remark = f"{change.id}; " + (f"accepted: {reason}" if reason else inputs)
        return _Line(_one_line(words.sentence), printable(words.script), _one_line(remark))

    for section, title in SECTIONS.items():
        if changes := [change for change in diff.changes if change.section == section]:
            by_place = groupby(changes, key=lambda change: _one_line(in_words(change).places))
            yield title, [(place, [*map(line, same)]) for place, same in by_place]


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#@!:$]", lambda found: f"&#{ord(found[0])};", text)


def _code(text: str) -> str:
    ticks = _longer_than_any("`", text)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _longer_than_any(mark: str, text: str, at_least: int = 1) -> str:
    return mark * max([at_least, *(len(run) + 1 for run in re.findall(f"{mark}+", text))])
