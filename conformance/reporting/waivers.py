"""Files of failures that are accepted until a date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.failing_steps import fits, step_in, step_name, without_occurrence
from conformance.reporting.bugs import BUG, Bug, bug_id, names_of
from conformance.reporting.results import Result, Run, upstream_url
from conformance.yaml_files import read_mapping

FORMAT = 1
TARGETS = ("gpu-operator", "dra-driver", "reference")
_KEYS, _NARROWING = ("scenario", "reason", "expires"), ("target", "level", "step")
_OF_A_BUG = {"bug", "reason", "expires"}
_EXACT_ID = re.compile(r"[a-z0-9-]+(/[a-z0-9-]+)*")
_CHOICES = {"target": TARGETS, "level": ("required", "advisory")}


@dataclass(frozen=True)
class Waiver:
    scenario: str  # an id or a glob, which covers all below it too; or the id of a bug
    reason: str
    expires: date  # its last day
    target: str = ""  # by default any, and so for the level and the steps
    level: str = ""
    steps: tuple[str, ...] = ()
    results: tuple[str, ...] | None = None  # only of a bug: the ids that it covers, if it lists them

    def among(self, run: Run, bugs: Sequence[Bug]) -> "Waiver":
        """One that names a bug and lists no results covers those that this run has under that name."""
        if self.results != ():
            return self
        grouped = [result for bug in bugs if self.scenario in bug.names for result in bug.results]
        passing = [result for result in run.results if result.verdict != "failed" and self.scenario in names_of(result)]
        return replace(self, results=tuple(result.id for result in [*grouped, *passing]))

    def covers(self, result_id: str) -> bool:
        if self.results is not None:
            return result_id in self.results
        return fnmatchcase(result_id, self.scenario) or fnmatchcase(result_id, f"{self.scenario}/*")

    def misfit(self, failure: Result, run: Run) -> str:
        """Why it is for another failure of that id, if it is."""
        if self.target and self.target != run.target.get("name", self.target):
            return f"it is for {self.target}"
        if self.level not in ("", failure.level):
            return f"that is {failure.level} now"
        case = case_of(failure, run)
        for step in steps_to_waive(case) if self.steps else ():
            # A message does not say which of two equal waits it was.
            if not any(fits(own if case.steps else without_occurrence(own), step) for own in self.steps):
                return f"that fails at the step {step!r}"
        return ""


def case_of(failure: Result, run: Run) -> Result:
    """A part fails at the step of its case."""
    return next((result for result in run.results if failure.is_part and result.id == failure.seen_in), failure)


def steps_to_waive(case: Result) -> list[str]:
    return case.failing_steps if case.steps or step_in(case.message) else []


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
    keys = entry.keys() - set(_NARROWING) if isinstance(entry, dict) else set()
    if not isinstance(entry, dict) or keys not in (set(_KEYS), _OF_A_BUG, {*_OF_A_BUG, "results"}):
        raise UsageError(
            f"{place}: it needs exactly a scenario, a reason and when it expires; write {', '.join(_KEYS)}, "
            f"and if you like {', '.join(_NARROWING)}. In place of the scenario it may have a bug, and its results"
        )
    entry = for_all | entry
    steps, results = (_texts(entry.pop(key, []), key, place) for key in ("step", "results"))
    texts = {key: _text(value, key, place) for key, value in entry.items()}
    scenario, expires = texts.get("scenario") or _bug(texts["bug"], place), texts["expires"]
    if "results" in keys and not (results and all(map(_EXACT_ID.fullmatch, results))):
        raise UsageError(f"{place}: results must list whole ids; copy them from the run, or leave results out")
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
    waiver = Waiver(
        scenario.rstrip("/"), texts["reason"], last_day, texts.get("target", ""), texts.get("level", ""), names
    )
    return replace(waiver, results=tuple(results)) if "bug" in texts else waiver


def _bug(name: str, place: str) -> str:
    if upstream_url(name):
        return bug_id(name)
    if not (name.startswith(BUG) and _EXACT_ID.fullmatch(name)):
        raise UsageError(f"{place}: {name[:80]!r} is no bug; give its id as the run prints it, or OWNER/REPO#NUMBER")
    return name


def _texts(value: object, key: str, place: str) -> list[str]:
    return [_text(item, key, place) for item in (value if isinstance(value, list) else [value])]


def _text(value: object, key: str, place: str) -> str:
    if isinstance(value, dict | list | None) or not str(value).strip():
        raise UsageError(f"{place}: {key} must be one text; correct it")
    return " ".join(str(value).split())
