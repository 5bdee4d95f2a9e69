"""`--bundle`: the evidence of a run in one archive, with what it amounts to."""

import json
import os
import re
import shlex
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from conformance.errors import UsageError
from conformance.reporting.anonymizing import anonymized_copy
from conformance.reporting.archive import MIB, write_archive
from conformance.reporting.bundle_summary import summary_page
from conformance.reporting.certification import Standing, standing_of
from conformance.reporting.own_files import STATES, TIMELINE
from conformance.reporting.provenance import Provenance, provenance_file
from conformance.reporting.results import Run, printable
from conformance.reporting.run_folder import RunFolder

FORMAT = 1
MANIFEST, RESULTS, SUMMARY = "manifest.json", "results.json", "summary.html"
# For the files that `verify` does not need: in all when packed, each unpacked, and their number.
_ROOM, _LARGEST, _MOST = 15 * MIB, 32 * MIB, 5000


def require_writable(file: Path, folder: RunFolder) -> None:
    """Before the run, so that its evidence is not lost."""
    if folder.would_overwrite(file) or folder.path.is_relative_to(file) or file == provenance_file(folder):
        raise UsageError(f"--bundle {file} is where the reports go; choose another name")
    if os.path.lexists(file):
        raise UsageError(f"--bundle {file} exists; remove it, or choose another name")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        file.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {file} ({error.strerror}); choose another --bundle") from error


def write_bundle(
    file: Path,
    folder: RunFolder,
    run: Run,
    provenance: Provenance,
    about: Mapping[str, str] = {},
    anonymize: bool = False,
) -> dict[str, Standing]:
    require_writable(file, folder)
    facts = dict(provenance)
    facts["reproduce"] += "".join(f" {shlex.quote(f'--waivers={name}')}" for name in facts.pop("waivers"))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            whole, files = len(folder.evidence_files()), _chosen_files(folder, run)
            if anonymize:
                copy = RunFolder(Path(scratch))
                run, facts = anonymized_copy(folder, run, facts, set(files.values()), copy)
                files = _chosen_files(copy, run)
            standings = {name: standing_of(run, cases) for name, cases in facts["profiles"].items()}
            claims = {
                name: {**standings[name]._asdict(), "mock_gpus": run.has_mock_gpus, "cases": cases}
                for name, cases in facts.pop("profiles").items()
            }
            manifest = {"format": FORMAT, "about": about, "anonymized": anonymize, **facts, "profiles": claims}
            manifest["omitted_files"] = max(0, whole - len(files))
            texts = {MANIFEST: json.dumps(manifest, indent=2, default=str), SUMMARY: summary_page(run, manifest)}
            write_archive(file, {**{name: text.encode() for name, text in texts.items()}, **files})
    except OSError as error:
        raise UsageError(f"cannot write {file} ({error.strerror}); the reports are in {folder.path}") from error
    return standings


def _chosen_files(folder: RunFolder, run: Run) -> dict[str, Path]:
    """All that `verify` needs, then what else fits: reports, what `diff` reads, logs that a result names, the rest."""
    named = {word for result in run.results for word in re.findall(r"[\w.-]*\w", result.message)}
    files, room = folder.evidence_files(), _ROOM
    chosen = {file for file in files if file.name in (RESULTS, TIMELINE)}
    others = sorted(
        (file for file in files if file not in chosen and file.stat().st_size <= _LARGEST),
        key=lambda file: (
            file.parent != folder.path,
            file.name != STATES,
            file.stem not in named,
            file.suffix == ".log",
        ),
    )
    for file in others[:_MOST]:
        if (packed := len(zlib.compress(file.read_bytes(), 1))) <= room:
            chosen.add(file)
            room -= packed
    return {str(file.relative_to(folder.path)): file for file in files if file in chosen}


def standing_lines(standings: Mapping[str, Standing], has_mock_gpus: bool = False) -> Iterator[str]:
    for name, (status, reasons) in standings.items():
        more = f"; and {len(reasons) - 5} more" if reasons[5:] else ""
        why = f" ({'; '.join(reasons[:5])}{more})" if reasons else ""
        yield printable(f"Profile {name}: {status}{why}" + ", on mock GPUs" * has_mock_gpus)
