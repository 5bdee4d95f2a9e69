"""provenance.json: what a bundle says beyond the results. A run saves it for a later `report --bundle`."""

import json
import os
from pathlib import Path
from typing import Any, get_args

from conformance.errors import UsageError
from conformance.reporting.results import Run
from conformance.reporting.run_folder import MAX_RESULTS_BYTES, RunFolder
from conformance.verdicts import Level

FORMAT = 1
DATE = "date"  # results.json has it too, under `environment`, which ties the two files together
Provenance = dict[str, Any]
_SIGNATURE = b'{"provenance_format": '
_TYPES = {
    **dict.fromkeys((DATE, "suite_version", "command", "reproduce"), str),
    **dict.fromkeys(("real", "mocked", "hardware", "waivers", "profiles_not_run"), list),
    **dict.fromkeys(("profiles", "inventory"), dict),
}


def provenance_file(folder: RunFolder) -> Path:
    return folder.path / "provenance.json"


def require_room_for_provenance(folder: RunFolder) -> None:
    file = provenance_file(folder)
    if os.path.lexists(file) and not _is_ours(file):
        raise UsageError(
            f"{file} is not from an earlier run and would be overwritten; move it, or choose another --out"
        )


def save_provenance(folder: RunFolder, provenance: Provenance) -> None:
    require_room_for_provenance(folder)
    provenance_file(folder).write_text(json.dumps({"provenance_format": FORMAT, **provenance}, default=str) + "\n")


def read_provenance(folder: RunFolder, run: Run) -> Provenance | None:
    """None unless that very run saved it: `explore`, plain pytest and earlier releases save none."""
    file = provenance_file(folder)
    if not (DATE in run.environment and _is_ours(file)):
        return None
    try:
        with file.open("rb") as content:
            saved: Provenance = json.loads(content.read(MAX_RESULTS_BYTES))
        if (found := saved.pop("provenance_format")) != FORMAT:
            raise UsageError(f"{file} has format {found!r:.20}; upgrade gpu-conformance to read it")
        for key in (key for key, due in _TYPES.items() if not isinstance(saved[key], due)):
            raise ValueError(f"{key} is malformed")
        if {level for cases in saved["profiles"].values() for level in cases.values()} - {*get_args(Level)}:
            raise ValueError("profiles is malformed")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{file} is damaged or past 20 MiB ({error!r:.100}); remove it, or run again") from error
    return saved if saved[DATE] == run.environment[DATE] else None


def _is_ours(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as content:
        return _SIGNATURE.startswith(content.read(len(_SIGNATURE)))  # a full disk cuts it short
