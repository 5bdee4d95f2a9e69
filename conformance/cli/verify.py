"""`verify`: checks a bundle offline."""

import json
import shutil
import subprocess
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from conformance.cli.catalog import profiles_of
from conformance.errors import UsageError
from conformance.reporting.archive import check_archive, check_size, members_of
from conformance.reporting.bundle import FORMAT, MANIFEST, RESULTS, standing_lines
from conformance.reporting.certification import Standing, standing_of
from conformance.reporting.results import (
    EXIT_FAILED,
    EXIT_INCOMPLETE,
    EXIT_PASSED,
    Result,
    Run,
    merged_invariants,
    printable,
)
from conformance.reporting.run_folder import MAX_RESULTS_BYTES, parse_run, timeline_name
from conformance.runner.further_results import judge_invariants
from conformance.timeline.record import FORMAT as TIMELINE_FORMAT

_PURPOSE = "gpu-conformance"  # ssh-keygen's namespace


def verify(parsed: Namespace) -> int:
    file = Path(parsed.bundle)
    check_size(file)
    signed = _signature(file, parsed.signers)
    check_archive(file)
    try:
        manifest, run, invariants = _contents(file)
        recorded = {result.id for result in run.results if result.verdict == "failed"}
        new = [result for result in invariants if result.verdict == "failed" and result.id not in recorded]
        unproven = [result for result in invariants if result.verdict == "inconclusive"]
        standings = _standings(file, manifest, run, replace(run, results=[*run.results, *new, *unproven]))
        facts = [f"{sort.capitalize()}: {', '.join(manifest[sort]) or 'nothing'}" for sort in ("real", "mocked")]
        facts += [f"Made by gpu-conformance {manifest['suite_version']}: {manifest['command']}"]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{file} is refused: its content is malformed ({error!r:.200})") from error
    lines = [f"Target: {run.title}", *facts, "Checksums: all match", f"Signature: {signed}"]
    lines += [f"Invariants, judged again: {', '.join(result.id for result in new) or 'no further offence'}"]
    print(
        *map(printable, lines), *standing_lines(standings, run.has_mock_gpus or "GPUs" in manifest["mocked"]), sep="\n"
    )
    statuses = {standing.status for standing in standings.values()}
    return EXIT_FAILED if "failed" in statuses else EXIT_PASSED if statuses == {"conformant"} else EXIT_INCOMPLETE


def _contents(file: Path) -> tuple[dict[str, Any], Run, list[Result]]:
    with members_of(file) as members:
        texts = {name: content.read(MAX_RESULTS_BYTES) for name, content in members if name in (MANIFEST, RESULTS)}
    manifest, run = json.loads(texts[MANIFEST]), parse_run(texts[RESULTS], file)
    if manifest["format"] != FORMAT:
        raise UsageError(f"{file} has format {manifest['format']!r:.20}; upgrade gpu-conformance to read it")
    cases, judged = {timeline_name(result.id): result for result in run.results if result.is_case}, []
    with members_of(file) as members:
        for name, content in members:
            if case := cases.pop(name, None):
                judged += judge_invariants(_entries(content, f"{name} of {file}"), case)
    for name, case in cases.items():
        if case.verdict == "passed":
            raise UsageError(f"{file} is refused: {case.id} passed, but {name} is missing")
    return manifest, run, merged_invariants(judged)


def _entries(timeline: IO[bytes], name: str) -> list[dict[str, Any]]:
    entries = [json.loads(line) for line in timeline if line.endswith(b"\n")]
    for unknown in {str(entry["format"]) for entry in entries if "format" in entry} - {str(TIMELINE_FORMAT)}:
        raise UsageError(f"{name} has format {unknown:.20}; upgrade gpu-conformance to read it")
    return entries


def _standings(file: Path, manifest: dict[str, Any], run: Run, judged_again: Run) -> dict[str, Standing]:
    """A profile may have grown since the bundle was made, which makes it partial but not false."""
    standings = {}
    for name, claim in manifest["profiles"].items():
        if (status := standing_of(run, claim["cases"]).status) != claim["status"]:
            raise UsageError(f"{file} is refused: it calls {name} {claim['status']}, but its results say {status}")
        known = profiles_of([name]).get(name, {})
        standings[name] = standing = standing_of(judged_again, claim["cases"] | known)
        if not known and standing.status != "failed":
            standings[name] = Standing("partial", ["this release has no such profile", *standing.reasons])
    return standings


def _signature(file: Path, signers: str | None) -> str:
    signature = file.with_name(f"{file.name}.sig")
    if signers is None:
        return "not checked; add --signers FILE" if signature.exists() else "none, so anyone could have written this"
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
                return f"good, from {signer}"
    problem = "is not from anyone in --signers" if found.returncode else "does not fit its content"
    raise UsageError(f"{file} is refused: its signature {problem}")
