"""One Allure result per scenario.

allure-pytest supplies the steps. Everything else comes from our own results, because it writes nothing for a test
that never ran or killed its worker, and its tracebacks and captured output are not redacted.
"""

import base64
import hashlib
import html
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from conformance.reporting import own_files
from conformance.reporting.bugs import bugs_of
from conformance.reporting.failing_moment import failing_moment
from conformance.reporting.lanes import after_setup, chart_of, read_timeline, since
from conformance.reporting.own_files import PICTURE, TIMELINE
from conformance.reporting.picture import draw
from conformance.reporting.results import Result, Run, gate_line, printable, upstream_url, with_shortfalls
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.scale_plot import plot

CASE_LABEL = "scenario"
# By standing, Allure's status and the group. Only what gates is red or yellow, and the numbers put it first.
_LOOKS = {
    "failed": ("failed", "1. Failed: the target is wrong"),
    "incomplete": ("broken", "2. Without a verdict: the gate needs one"),
    "advisory": ("unknown", "3. Advisory failures"),
    "waived": ("skipped", "4. Waived failures"),
    "known": ("skipped", "5. Failures known from the baseline"),
    "inconclusive": ("skipped", "6. Advisory, without a verdict"),
    "skipped": ("skipped", "6. Advisory, without a verdict"),
    "passed": ("passed", "7. Passed"),
    "not-applicable": ("skipped", "8. Not applicable"),
}
_SELF_CHECK = "Self-check: this result is about the suite's own operator or stand-ins, not about NVIDIA's software."
Document = dict[str, Any]


def write_allure_results(run: Run, folder: RunFolder) -> None:
    earlier = own_files.allure_results_in(folder.allure_results)
    steps = _steps_by_case(earlier) | _steps_by_case(list(folder.raw_allure_results.glob("*")))
    own_files.remove(earlier, below=folder.allure_results)
    folder.allure_results.mkdir(exist_ok=True)
    evidence = lru_cache(maxsize=1)(lambda case_id: dict(_evidence(case_id, folder)))
    scale = plot(run.results)
    bugs = {result.id: bug.id for bug in bugs_of(run.results) for result in bug.results}
    for result in with_shortfalls(run):
        texts = evidence(result.seen_in or result.id) if result.started and not result.is_part else {}
        if result.is_invariant and "Timeline" in texts:
            texts = texts | {"Timeline": picture_of(result, folder)}
        document = _document(result, bugs.get(result.id, ""), texts.get("Timeline", ""))
        document["steps"] = steps.get(result.id, [])
        texts = {"Scale": scale, **texts} if scale and result.measurements else texts
        document["attachments"] = [_attached(result, name, text, folder) for name, text in texts.items()]
        (folder.allure_results / result_file(result.id)).write_text(json.dumps(document))
    facts = {"gate": gate_line(run), "target": run.target, **run.environment, "notes": run.notes}
    lines = (" ".join(printable(line).split()) + "\n" for line in _properties(facts))
    (folder.allure_results / "environment.properties").write_text("".join(lines), encoding="utf-8")


def result_file(result_id: str) -> str:
    return f"{_identifier(result_id)}-result.json"


def anchor_of(result_id: str) -> str:
    """The fragment at which Allure's page shows that result."""
    return hashlib.md5(_identifier(result_id).encode(), usedforsecurity=False).hexdigest()


def picture_of(result: Result, folder: RunFolder) -> str:
    """A case begins after its installation, but an offence may lie before that."""
    file = folder.evidence_of(result.seen_in or result.id).get(Path(TIMELINE))
    return _picture(file, result if result.is_invariant else None) if file else ""


def image_of(picture: str) -> str:
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
    return f'<img alt="The timeline" src="{source}">' if picture else ""


def _document(result: Result, bug: str, picture: str) -> Document:
    labels = {CASE_LABEL: result.id, "suite": result.id.partition("/")[0], "tag": result.level}
    labels["severity"] = "critical" if result.level == "required" else "minor"
    status, labels["parentSuite"] = _LOOKS[result.standing]
    paragraphs = [result.claim, _SELF_CHECK if result.self_check else ""]
    paragraphs += [f"The evidence is attached to {result.seen_in}."] * result.is_part
    paragraphs += [f"Judged on: {result.judged_on} cluster"] * bool(result.judged_on)
    paragraphs += [f"It is counted as {bug}."] * bool(bug)
    description = image_of(picture) + "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs if text)
    description += f"<p>Repeat with: <code>{html.escape(result.command)}</code></p>"
    url = upstream_url(result.upstream)
    start = int(result.started * 1000)
    return {
        "uuid": _identifier(result.id),
        "historyId": result.id,
        "testCaseId": result.id,
        "name": result.id,
        "fullName": result.id,
        "status": status,
        "statusDetails": {"message": printable(result.explanation)} if result.explanation else {},
        "descriptionHtml": description,
        "labels": [{"name": name, "value": value} for name, value in labels.items()],
        "links": [{"type": "issue", "name": result.upstream, "url": url}] if url else [],
        **({"start": start, "stop": start + int(result.seconds * 1000)} if start else {}),
    }


def _properties(facts: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from _properties(value, f"{above}{name}.")
        elif value not in ("", []):
            yield f"{above}{name}={', '.join(map(str, value)) if isinstance(value, list) else value}"


def _attached(result: Result, name: str, text: str, folder: RunFolder) -> Document:
    """Each result gets a file of its own, because Allure gives a shared one to only one of them."""
    is_picture = name in ("Timeline", "Scale") or name.endswith(".svg")
    media, suffix = ("image/svg+xml", "svg") if is_picture else ("text/plain", "txt")
    source = f"{_identifier(f'{result.id}/{name}')}-attachment.{suffix}"
    (folder.allure_results / source).write_text(text, encoding="utf-8")
    return {"name": name, "source": source, "type": media}


def _evidence(case_id: str, folder: RunFolder) -> Iterator[tuple[str, str]]:
    for name, file in folder.evidence_of(case_id).items():
        if str(name) == TIMELINE and (picture := _picture(file)):
            file.with_name(PICTURE).write_text(picture, encoding="utf-8")
            yield "Timeline", picture
        elif str(name) not in (TIMELINE, PICTURE, own_files.STATES) and (
            text := file.read_text("utf-8", errors="replace")
        ):
            yield str(name), printable(text)


def _picture(timeline: Path, offence: Result | None = None) -> str:
    if not (entries := read_timeline(timeline)):
        return ""
    chart, origin, begin = chart_of(entries), entries[0]["time"], after_setup(entries)
    if offence:
        moment = failing_moment(entries, offence)
        chart.failed_at = moment and moment - origin
        begin = begin if moment and moment > begin else origin
    return draw(since(chart, begin - origin))


def _steps_by_case(files: list[Path]) -> dict[str, list[Document]]:
    tests, fixtures = list(_documents(files, "-result.json")), list(_documents(files, "-container.json"))
    steps = {}
    for test in sorted(tests, key=lambda test: test.get("start", 0)):  # of two runs of a case, the later counts
        own = [each for each in fixtures if test.get("uuid") in each.get("children", [])]
        set_up = [step for each in own for before in each.get("befores", []) for step in before.get("steps", [])]
        for label in test.get("labels", []):
            if label["name"] == CASE_LABEL:
                steps[label["value"]] = [_bare(step) for step in [*set_up, *test.get("steps", [])]]
    return steps


def _bare(step: Document) -> Document:
    kept = {key: step[key] for key in ("name", "status", "start", "stop") if key in step}
    return kept | {"steps": [_bare(inner) for inner in step.get("steps", [])]}


def _documents(files: list[Path], ending: str) -> Iterator[Document]:
    for file in (file for file in files if file.name.endswith(ending)):
        with suppress(ValueError):  # its writer died
            yield json.loads(file.read_bytes())


def _identifier(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
