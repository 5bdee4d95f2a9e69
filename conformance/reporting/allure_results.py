"""One Allure result per scenario.

allure-pytest supplies the steps. Everything else comes from our own results, because it writes nothing for a test
that never ran or killed its worker, and its tracebacks and captured output are not redacted.
"""

import html
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from conformance.reporting.lanes import chart_of, read_timeline
from conformance.reporting.picture import draw
from conformance.reporting.results import Result, Run, printable, upstream_url
from conformance.reporting.run_folder import TIMELINE, RunFolder

CASE_LABEL = "scenario"
_STATUSES = {"passed": "passed", "failed": "failed", "inconclusive": "broken"}
_SELF_CHECK = "Self-check: this result is about the suite's own operator or stand-ins, not about NVIDIA's software."
Document = dict[str, Any]


def write_allure_results(run: Run, folder: RunFolder) -> None:
    steps = _steps_by_case(folder.allure_results) | _steps_by_case(folder.raw_allure_results)
    shutil.rmtree(folder.allure_results, ignore_errors=True)
    folder.allure_results.mkdir()
    attachments = cache(lambda case_id: list(_attachments(case_id, folder)))
    for result in run.results:
        document = _document(result) | {"steps": steps.get(result.id, [])}
        document["attachments"] = attachments(result.seen_in or result.id) if result.started else []
        (folder.allure_results / result_file(result.id)).write_text(json.dumps(document))
    facts = {f"target.{name}": value for name, value in run.target.items()} | run.environment | {"notes": run.notes}
    lines = [
        f"{name}={', '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in facts.items()
        if value not in ("", [])
    ]
    (folder.allure_results / "environment.properties").write_text(
        "".join(" ".join(line.split()) + "\n" for line in lines)
    )


def result_file(result_id: str) -> str:
    return f"{_identifier(result_id)}-result.json"


def _document(result: Result) -> Document:
    labels = {CASE_LABEL: result.id, "suite": result.id.partition("/")[0], "tag": result.level}
    labels["severity"] = "critical" if result.level == "required" else "minor"
    labels |= {"parentSuite": "waived" if result.is_waived else "failed in the baseline too"} if result.excused else {}
    paragraphs = [result.claim, _SELF_CHECK if result.self_check else ""]
    description = "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs if text)
    description += f"<p>Repeat with: <code>{html.escape(result.command)}</code></p>"
    url = upstream_url(result.upstream)
    start = int(result.started * 1000)
    return {
        "uuid": _identifier(result.id),
        "historyId": result.id,
        "testCaseId": result.id,
        "name": result.id,
        "fullName": result.id,
        "status": _STATUSES.get(result.verdict, "skipped"),
        "statusDetails": {"message": printable(result.explanation)} if result.explanation else {},
        "descriptionHtml": description,
        "labels": [{"name": name, "value": value} for name, value in labels.items()],
        "links": [{"type": "issue", "name": result.upstream, "url": url}] if url else [],
        **({"start": start, "stop": start + int(result.seconds * 1000)} if start else {}),
    }


def _attachments(case_id: str, folder: RunFolder) -> Iterator[Document]:
    def attach(name: str, text: str, media: str = "text/plain", suffix: str = "txt") -> Document:
        source = f"{_identifier(f'{case_id}/{name}')}-attachment.{suffix}"
        (folder.allure_results / source).write_text(text, encoding="utf-8")
        return {"name": name, "source": source, "type": media}

    evidence = folder.evidence(case_id)
    if (evidence / TIMELINE).exists() and (entries := read_timeline(evidence / TIMELINE)):
        picture = draw(chart_of(entries))
        (evidence / "timeline.svg").write_text(picture, encoding="utf-8")
        yield attach("Timeline", picture, "image/svg+xml", "svg")
    for pattern in ("objects.yaml", "events.txt", "logs/*.log", "cluster/*.log"):
        for file in sorted(evidence.glob(pattern)):
            if not file.is_symlink():
                yield attach(str(file.relative_to(evidence)), printable(file.read_text("utf-8", errors="replace")))


def _steps_by_case(folder: Path) -> dict[str, list[Document]]:
    tests = list(_documents(folder, "*-result.json"))
    fixtures = list(_documents(folder, "*-container.json"))
    steps = {}
    for test in tests:
        own = [each for each in fixtures if test.get("uuid") in each.get("children", [])]
        set_up = [step for each in own for before in each.get("befores", []) for step in before.get("steps", [])]
        for label in test.get("labels", []):
            if label["name"] == CASE_LABEL:
                steps[label["value"]] = [_bare(step) for step in [*set_up, *test.get("steps", [])]]
    return steps


def _bare(step: Document) -> Document:
    kept = {key: step[key] for key in ("name", "status", "start", "stop") if key in step}
    return kept | {"steps": [_bare(inner) for inner in step.get("steps", [])]}


def _documents(folder: Path, pattern: str) -> Iterator[Document]:
    for file in folder.glob(pattern):
        with suppress(ValueError):  # its writer died
            yield json.loads(file.read_bytes())


def _identifier(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
