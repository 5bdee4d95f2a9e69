"""Files of failures that are accepted until a date."""

import re
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.failing_steps import fits, step_in, step_name, without_occurrence
from conformance.reporting.results import Result, Run
from conformance.yaml_files import read_mapping

FORMAT = 1
_KEYS, _NARROWING = ("scenario", "reason", "expires"), ("target", "level", "step")
_CHOICES = {"target": ("gpu-operator", "dra-driver", "reference"), "level": ("required", "advisory")}


@dataclass(frozen=True)
class Waiver:
    scenario: str  # an id or a glob, which covers all below it too
    reason: str
    expires: date  # its last day
    target: str = ""  # by default any, and so for the level and the steps
    level: str = ""
    steps: tuple[str, ...] = ()

    def covers(self, result_id: str) -> bool:
        return fnmatchcase(result_id, self.scenario) or fnmatchcase(result_id, f"{self.scenario}/*")

    def misfit(self, failure: Result, run: Run) -> str:
        """Why it is for another failure of that id, if it is."""
        if self.target and self.target != run.target.get("name", self.target):
            return f"it is for {self.target}"
        if self.level not in ("", failure.level):
            return f"that is {failure.level} now"
        case = next((result for result in run.results if failure.is_part and result.id == failure.seen_in), failure)
        for step in case.failing_steps if self.steps and (case.steps or step_in(case.message)) else ():
            # A message does not say which of two equal waits it was.
            if not any(fits(own if case.steps else without_occurrence(own), step) for own in self.steps):
                return f"that fails at the step {step!r}"
        return ""


def shipped_waivers() -> dict[str, Path]:
    return {file.stem: file for file in sorted(data_path("waivers").glob("*.yaml"))}


def read_waivers(name_or_file: str) -> list[Waiver]:
    path = shipped_waivers().get(name_or_file, Path(name_or_file))
    content = read_mapping(path)
    if str(content.get("format", FORMAT)) != str(FORMAT):
        raise UsageError(f"{path} is not in format {FORMAT}; upgrade gpu-conformance to read it")
    entries = content.get("waivers") or []
    if content.keys() - {"format", "target", "waivers"} or not isinstance(entries, list):
        raise UsageError(f"{path} must hold only `format`, `target` and a list under `waivers`; correct it")
    for_all = {"target": content["target"]} if "target" in content else {}
    return [_waiver(entry, for_all, f"{path}, waiver {number}") for number, entry in enumerate(entries, start=1)]


def _waiver(entry: object, for_all: dict[str, object], place: str) -> Waiver:
    if not isinstance(entry, dict) or entry.keys() - set(_NARROWING) != set(_KEYS):
        raise UsageError(
            f"{place}: it needs exactly a scenario, a reason and when it expires; write {', '.join(_KEYS)}, "
            f"and if you like {', '.join(_NARROWING)}"
        )
    entry = for_all | entry
    steps = entry.pop("step", [])
    steps = [_text(step, "step", place) for step in (steps if isinstance(steps, list) else [steps])]
    texts = {key: _text(value, key, place) for key, value in entry.items()}
    scenario, expires = texts["scenario"], texts["expires"]
    if not re.fullmatch(r"[a-z0-9*?/-]{1,300}", scenario):
        raise UsageError(f"{place}: {scenario[:80]!r} is no id; give one id or glob, as the run prints it")
    for key, choices in _CHOICES.items():
        if texts.get(key, choices[0]) not in choices:
            raise UsageError(f"{place}: there is no {key} {texts[key][:40]!r}; use one of {', '.join(choices)}")
    try:
        last_day = date.fromisoformat(expires)
    except ValueError as error:
        raise UsageError(f"{place}: {expires[:40]!r} is no date; write it as 2027-06-30") from error
    names = tuple(step_in(step) or step_name(step) for step in steps)
    return Waiver(
        scenario.rstrip("/"), texts["reason"], last_day, texts.get("target", ""), texts.get("level", ""), names
    )


def _text(value: object, key: str, place: str) -> str:
    if isinstance(value, dict | list | None) or not str(value).strip():
        raise UsageError(f"{place}: {key} must be one text; correct it")
    return " ".join(str(value).split())
