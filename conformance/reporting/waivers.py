"""Files of failures that are accepted until a date."""

import re
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.yaml_files import read_mapping

FORMAT = 1
_KEYS = ("scenario", "reason", "expires")


@dataclass(frozen=True)
class Waiver:
    scenario: str  # an id or a glob, which covers all below it too
    reason: str
    expires: date  # its last day

    def covers(self, result_id: str) -> bool:
        return fnmatchcase(result_id, self.scenario) or fnmatchcase(result_id, f"{self.scenario}/*")


def shipped_waivers() -> dict[str, Path]:
    return {file.stem: file for file in sorted(data_path("waivers").glob("*.yaml"))}


def read_waivers(name_or_file: str) -> list[Waiver]:
    path = shipped_waivers().get(name_or_file, Path(name_or_file))
    content = read_mapping(path)
    if str(content.get("format", FORMAT)) != str(FORMAT):
        raise UsageError(f"{path} is not in format {FORMAT}; upgrade gpu-conformance to read it")
    entries = content.get("waivers") or []
    if content.keys() - {"format", "waivers"} or not isinstance(entries, list):
        raise UsageError(f"{path} must hold only `format` and a list under `waivers`; correct it")
    return [_waiver(entry, f"{path}, waiver {number}") for number, entry in enumerate(entries, start=1)]


def _waiver(entry: object, place: str) -> Waiver:
    if not isinstance(entry, dict) or entry.keys() != set(_KEYS):
        raise UsageError(
            f"{place}: it needs exactly a scenario, a reason and when it expires; write {', '.join(_KEYS)}"
        )
    for key in _KEYS:
        if isinstance(entry[key], dict | list | None) or not str(entry[key]).strip():
            raise UsageError(f"{place}: {key} must be one text; correct it")
    scenario, reason, expires = (" ".join(str(entry[key]).split()) for key in _KEYS)
    if not re.fullmatch(r"[a-z0-9*?/-]{1,300}", scenario):
        raise UsageError(f"{place}: {scenario[:80]!r} is no id; give one id or glob, as the run prints it")
    try:
        return Waiver(scenario.rstrip("/"), reason, date.fromisoformat(expires))
    except ValueError as error:
        raise UsageError(f"{place}: {expires[:40]!r} is no date; write it as 2027-06-30") from error
