"""`verify`: checks a bundle offline."""

import json
import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from conformance.cli.catalog import profiles_of
from conformance.errors import UsageError
from conformance.reporting.archive import check_size, members_of
from conformance.reporting.bundle import standing_lines
from conformance.reporting.certification import Standing, standing_of
from conformance.reporting.results import (
    EXIT_FAILED,
    EXIT_INCOMPLETE,
    EXIT_PASSED,
    EXIT_USAGE,
    Result,
    Run,
    merged_invariants,
    printable,
)
from conformance.reporting.run_folder import timeline_name
from conformance.reporting.saved_runs import malformed, read_bundle
from conformance.runner.further_results import judge_invariants
from conformance.timeline.reading import parse_timeline
from conformance.timeline.record import FORMAT as TIMELINE_FORMAT

JSON_FORMAT = 1
_PURPOSE = "gpu-conformance"  # ssh-keygen's namespace
_EXITS = {"failed": EXIT_FAILED, "partial": EXIT_INCOMPLETE, "conformant": EXIT_PASSED}  # the worst first
# What is repeated from the manifest, with its value for a bundle that was made before there was such a field.
_STATED: dict[str, Any] = {"date": "", "about": {}, "hardware": [], "anonymized": False, "reproduce": ""}


@dataclass(frozen=True)
class Judgement:
    manifest: dict[str, Any]
    run: Run
    standings: dict[str, Standing]
    new_offences: list[str]


def verify(parsed: Namespace) -> int:
    file = Path(parsed.bundle)
    try:
        check_size(file)
        signature = _signature(file, parsed.signers)
        judgement = judged_again(file)
        try:
            answer = _answer(judgement, signature)
            lines = [*map(printable, _lines(answer)), *standing_lines(judgement.standings, answer["mock_gpus"])]
        except (LookupError, TypeError, AttributeError) as error:
            raise malformed(file, error) from error
    except UsageError as error:
        if parsed.json:
            refusal = {"format": JSON_FORMAT, "status": "refused", "exit_status": EXIT_USAGE, "error": str(error)}
            print(json.dumps(refusal, indent=2))
        raise
    print(json.dumps(answer, indent=2) if parsed.json else "\n".join(line.replace("\n", " ") for line in lines))
    return int(answer["exit_status"])


def judged_again(file: Path) -> Judgement:
    manifest, run = read_bundle(file)
    try:
        invariants = _invariants(file, run)
        recorded = {result.id for result in run.results if result.verdict == "failed"}
        new = [result for result in invariants if result.verdict == "failed" and result.id not in recorded]
        unproven = [result for result in invariants if result.verdict == "inconclusive"]
        standings = _standings(file, manifest, run, replace(run, results=[*run.results, *new, *unproven]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise malformed(file, error) from error
    return Judgement(manifest, run, standings, [result.id for result in new])


def _answer(judgement: Judgement, signature: dict[str, str]) -> dict[str, Any]:
    manifest, standings = judgement.manifest, judgement.standings
    status = min((standing.status for standing in standings.values()), key=list(_EXITS).index, default="partial")
    return {
        "format": JSON_FORMAT,
        "status": status,
        "exit_status": _EXITS[status],
        "profiles": {name: standing._asdict() for name, standing in standings.items()},
        "new_offences": judgement.new_offences,
        "signature": signature,
        "target": judgement.run.title,
        "mock_gpus": judgement.run.has_mock_gpus or "GPUs" in manifest["mocked"],
        **{key: manifest.get(key, absent) for key, absent in _STATED.items()},
        **{key: manifest[key] for key in ("real", "mocked", "suite_version", "command")},
    }


def _lines(answer: dict[str, Any]) -> Iterator[str]:
    yield f"Target: {answer['target']}"
    if answer["about"]:
        yield "About: {product} {version}, from {organisation} ({contact})".format_map(answer["about"])
    if answer["date"]:
        yield f"Date: {answer['date']}"
    for row in answer["hardware"]:
        shown = {key: value or "not shown" for key, value in row.items()}
        yield "GPUs: {model}; driver {driver}; CUDA {cuda}; nodes {nodes}; GPUs {gpus}".format_map(shown)
    yield from (f"{sort.capitalize()}: {', '.join(answer[sort]) or 'nothing'}" for sort in ("real", "mocked"))
    yield f"Made by gpu-conformance {answer['suite_version']}: {answer['command']}"
    if answer["anonymized"]:
        yield "Names and addresses: pseudonyms"
    yield "Checksums: all match"
    signatures = {
        "good": f"good, from {answer['signature']['signer']}",
        "unchecked": "not checked; add --signers FILE",
        "none": "none, so anyone could have written this",
    }
    yield f"Signature: {signatures[answer['signature']['status']]}"
    yield f"Invariants, judged again: {', '.join(answer['new_offences']) or 'no further offence'}"


def _invariants(file: Path, run: Run) -> list[Result]:
    cases, judged = {timeline_name(result.id): result for result in run.results if result.is_case}, []
    with members_of(file) as members:
        for name, content in members:
            if case := cases.pop(name, None):
                judged += judge_invariants(_entries(content, f"{name} of {file}"), case)
    for name, case in cases.items():
        if case.verdict == "passed":
            raise UsageError(f"{file} is refused: {case.id} passed, but {name} is missing")
    return merged_invariants(judged)


def _entries(timeline: IO[bytes], name: str) -> list[dict[str, Any]]:
    lines = [line for line in timeline if line.endswith(b"\n")]
    if len(entries := parse_timeline(lines)) < len(lines):
        raise ValueError(f"line {len(entries) + 1} of {name} is no JSON")
    for unknown in {str(entry["format"]) for entry in entries if "format" in entry} - {str(TIMELINE_FORMAT)}:
        raise UsageError(f"{name} has format {unknown:.20}; upgrade gpu-conformance to read it")
    return entries


def _standings(file: Path, manifest: dict[str, Any], run: Run, again: Run) -> dict[str, Standing]:
    """A profile may have grown since the bundle was made, which makes it partial but not false."""
    standings = {}
    for name, claim in manifest["profiles"].items():
        if (status := standing_of(run, claim["cases"]).status) != claim["status"]:
            raise UsageError(f"{file} is refused: it calls {name} {claim['status']}, but its results say {status}")
        known = profiles_of([name]).get(name, {})
        standings[name] = standing = standing_of(again, claim["cases"] | known)
        if not known and standing.status != "failed":
            standings[name] = Standing("partial", ["this release has no such profile", *standing.reasons])
    return standings


def _signature(file: Path, signers: str | None) -> dict[str, str]:
    signature = file.with_name(f"{file.name}.sig")
    if signers is None:
        return {"status": "unchecked" if signature.exists() else "none", "signer": ""}
    if not shutil.which("ssh-keygen"):
        raise UsageError("--signers needs ssh-keygen; install OpenSSH's client")
    for needed in (Path(signers), signature):
        if not needed.is_file():
            raise UsageError(
                f"{needed} is missing; a check needs the list of signers, and the signature beside the bundle"
            )
    files = ["-f", str(Path(signers).resolve()), "-s", str(signature.resolve())]
    found = subprocess.run(["ssh-keygen", "-Y", "find-principals", *files], capture_output=True, text=True)
    for signer in found.stdout.splitlines() if not found.returncode else ():
        with file.open("rb") as content:
            command = ["ssh-keygen", "-Y", "verify", *files, "-I", signer, "-n", _PURPOSE]
            if not subprocess.run(command, stdin=content, capture_output=True).returncode:
                return {"status": "good", "signer": signer}
    problem = "is not from anyone in --signers" if found.returncode else "does not fit its content"
    raise UsageError(f"{file} is refused: its signature {problem}")
