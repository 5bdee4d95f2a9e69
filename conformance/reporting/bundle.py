"""`--bundle`: the evidence of a run in one archive, with what it amounts to."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.reporting.archive import write_archive
from conformance.reporting.certification import Standing, standing_of
from conformance.reporting.results import Run, printable
from conformance.reporting.run_folder import RunFolder
from conformance.verdicts import Level

FORMAT = 1
MANIFEST, RESULTS = "manifest.json", "results.json"
Profiles = Mapping[str, Mapping[str, Level]]  # by name, the level of each case


def require_writable(file: Path, folder: RunFolder) -> None:
    """Before the run, so that its evidence is not lost."""
    if folder.would_overwrite(file) or folder.path.is_relative_to(file):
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
    file: Path, folder: RunFolder, run: Run, profiles: Profiles, facts: Mapping[str, Any]
) -> dict[str, Standing]:
    standings = {name: standing_of(run, cases) for name, cases in profiles.items()}
    claims = {
        name: {**standings[name]._asdict(), "mock_gpus": run.has_mock_gpus, "cases": cases}
        for name, cases in profiles.items()
    }
    manifest = {"format": FORMAT, **facts, "profiles": claims}
    files = {str(each.relative_to(folder.path)): each for each in folder.evidence_files()}
    require_writable(file, folder)
    try:
        write_archive(file, {MANIFEST: json.dumps(manifest, indent=2, default=str).encode(), **files})
    except OSError as error:
        raise UsageError(f"cannot write {file} ({error.strerror}); the reports are in {folder.path}") from error
    return standings


def standing_lines(standings: Mapping[str, Standing], has_mock_gpus: bool = False) -> Iterator[str]:
    for name, (status, reasons) in standings.items():
        more = f"; and {len(reasons) - 5} more" if reasons[5:] else ""
        why = f" ({'; '.join(reasons[:5])}{more})" if reasons else ""
        yield printable(f"Profile {name}: {status}{why}" + ", on mock GPUs" * has_mock_gpus)
