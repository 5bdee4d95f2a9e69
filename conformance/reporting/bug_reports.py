"""Each bug of a run as Markdown, ready to paste into an issue."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from conformance.programs.cache import announce
from conformance.reporting import own_files
from conformance.reporting.bugs import Bug, bugs_of
from conformance.reporting.commands import Address, comment, kubectl
from conformance.reporting.excerpts import log_lines, object_changes
from conformance.reporting.failing_moment import until_failure
from conformance.reporting.lanes import after_setup
from conformance.reporting.local_paths import without_local_paths, words_of
from conformance.reporting.markdown import issue
from conformance.reporting.own_files import BUG_SIGNATURE, TIMELINE
from conformance.reporting.reproduction import reproduction_of
from conformance.reporting.results import Result, Run, upstream_url
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.subject import mocked_in, versions_of
from conformance.targets.setups import NAMESPACE
from conformance.timeline.reading import read_timeline
from conformance.timeline.state import Entry

Section = tuple[str, str, str]
_OUTCOME = re.compile(r"Expected(?: (within [\d.]+ s|throughout))?: (.*?)\nSeen(?: (after \d+ s))?: (.*)", re.DOTALL)
_MARGIN_SECONDS = 1.0
_MAX_LISTED = 30


def write_bug_reports(run: Run, folder: RunFolder) -> dict[str, str]:
    """Return them by the ids of the bugs."""
    own_files.remove(own_files.bug_reports_in(folder.bugs), below=folder.path)
    reports = {}
    for bug in bugs_of(run.results):
        reports[bug.id], file = bug_report(bug, run, folder), folder.path / bug.report
        if os.path.lexists(file) or (os.path.lexists(folder.bugs) and not folder.bugs.is_dir()):
            announce(f"a file of yours is in the way of {file}; move it, and run `gpu-conformance report` again")
        else:
            folder.bugs.mkdir(exist_ok=True)
            file.write_text(f"{BUG_SIGNATURE}\n{reports[bug.id]}", encoding="utf-8")
    return reports


def bug_report(bug: Bug, run: Run, folder: RunFolder) -> str:
    lead = bug.lead
    files = folder.evidence_of(lead.seen_in or lead.id)
    if lead.is_finding and (written := files.get(Path("report.md"))):
        text = written.read_text("utf-8", errors="replace")
    else:
        text = issue(bug.id, versions_of(run), list(_sections(bug, run, files)), _footer(bug, run))
    return without_local_paths(text, run, [lead.command], folder.path)


def _sections(bug: Bug, run: Run, files: dict[Path, Path]) -> Iterator[Section]:
    lead = bug.lead
    whole = read_timeline(files[Path(TIMELINE)]) if Path(TIMELINE) in files else []
    entries = until_failure(whole, lead)
    found = reproduction_of(entries, after_setup(whole))
    expected, seen = _outcome(lead)
    yield "Claim", lead.claim, "text"
    yield "Set-up", "\n".join([*_kept_cluster(lead, run), *found.setup]), "sh"
    yield "Steps", "\n".join([*found.steps, *_looks(entries, lead.message)]), "sh"
    yield "Expected", expected, "text"
    yield "Seen", seen, "text"
    if entries:
        begin = found.acted_at[0] if found.acted_at else entries[0]["time"]
        logs = {name.stem: file.read_text("utf-8", "replace") for name, file in files.items() if _is_a_log(name)}
        yield "Logs", log_lines(logs, entries, begin - _MARGIN_SECONDS, entries[-1]["time"] + _MARGIN_SECONDS), "text"
        yield "What changed", object_changes(entries, begin) if found.acted_at else "", "diff"
    others = [f"{result.id}: {' '.join(_outcome(result)[1].split())[:300]}" for result in bug.results[1:]]
    yield "Also shown by", "\n".join(others[:_MAX_LISTED] + ["… and more"] * bool(others[_MAX_LISTED:])), "text"
    yield "To repeat it without GPUs" if run.has_mock_gpus else "To repeat it", lead.command, "sh"


def _outcome(failure: Result) -> tuple[str, str]:
    """What was expected, and what was seen. An offence has only its claim for the first."""
    if not (told := _OUTCOME.match(failure.message)):
        return "", failure.message.partition("\nIn: ")[0]
    return told[2] + (f", {told[1]}" if told[1] else ""), (f"{told[3].capitalize()}: " if told[3] else "") + told[4]


def _kept_cluster(lead: Result, run: Run) -> Iterator[str]:
    """Only for a scenario, since `up` would play a plan to its end."""
    words = [word for word in words_of(lead.command) if word != "--fast"]
    if lead.is_simulated:
        words = [*(word for word in words if not word.startswith("--provider=")), "--provider=simulated"]
    if words[1:3] == ["run", lead.seen_in or lead.id] and run.environment.get("provider") != "existing":
        yield comment("On a machine without GPUs, this command does the whole set-up:")
        yield comment(f"  {shlex.join([words[0], 'up', *words[2:]])}")


def _looks(entries: list[Entry], message: str) -> Iterator[str]:
    """Commands that show the objects which the failure speaks of."""
    present = {Address.of(entry["object"]): entry for entry in entries if entry["type"] == "object"}
    namespace = entries[0].get("namespace", NAMESPACE) if entries else NAMESPACE
    words = set(re.findall(r"[\w.-]*\w", message)) - {namespace}  # many objects have that name
    refused = {
        (entry["verb"], entry["resource"], f"--as=system:serviceaccount:{entry['account']}")
        for entry in entries
        if entry["type"] == "request" and entry["forbidden"] and {entry["verb"], entry["resource"]} <= words
    }
    named = [
        address
        for address, entry in present.items()
        if entry["change"] != "DELETED" and address.kind not in ("Event", "Pod", "Secret")
        if (address.kind if entry["object"]["apiVersion"].startswith("nvidia.com/") else address.name) in words
    ]
    if entries:
        yield comment("Look at the outcome.")
        yield from (address.kubectl("get", "--output", "yaml") for address in named[:3])
        yield from (kubectl(namespace, "auth", "can-i", *request) for request in sorted(refused))
        yield kubectl(namespace, "get", "pods")


def _is_a_log(name: Path) -> bool:
    return name.parent.name == "logs"


def _footer(bug: Bug, run: Run) -> str:
    sentences = [
        "Found by gpu-conformance" + (", with mock GPUs." if run.has_mock_gpus else "."),
        "Some operands were stand-ins." * ("Stand-ins" in mocked_in(run)),
        "Unconfirmed: seen only with simulated kubelets." * bug.lead.is_simulated,
        "This is a self-check: it is about the suite's own software." * bug.lead.self_check,
        f"The scenario was written for {url}." if (url := upstream_url(bug.upstream)) else "",
    ]
    return " ".join(filter(None, sentences))
