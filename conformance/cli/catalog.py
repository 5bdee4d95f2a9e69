"""The built-in scenarios and those of files, and choosing among them."""

import difflib
import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from conformance.chaos.experiments import experiment_case
from conformance.config.layers import Layer, combined, is_plan_or_experiment
from conformance.config.options import EXISTING
from conformance.config.plans import is_plan, read_plan
from conformance.data import data_path
from conformance.errors import UsageError
from conformance.runner.cases import Case, cases_of
from conformance.runner.plans import plan_case
from conformance.runner.scenario_files import cases_in
from conformance.verdicts import Level
from conformance.yaml_files import read_mapping

OTHER_NAMES = {"core": "seeds"}  # of profiles
_OF_OTHER_RESULTS = ("plan", "experiment", "invariant", "explore")  # their ids start with these


def all_cases() -> list[Case]:
    package = importlib.import_module("conformance.scenarios")  # they are found as a user's would be
    names = [found.name for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    modules = map(importlib.import_module, names)
    cases = [case for module in modules for test in vars(module).values() for case in cases_of(test)]
    return sorted(cases, key=lambda case: not case.judges_install)


def taken_ids() -> set[str]:
    """Those that a user's scenario cannot have."""
    return {*_OF_OTHER_RESULTS, *(case.scenario_id for case in all_cases())}


def select(patterns: Sequence[str], profile: str | None = None) -> list[Case]:
    """The cases that match any pattern, or all of them, within the profile if there is one; then those of files."""
    files = [*dict.fromkeys(filter(is_plan_or_experiment, patterns))]
    of_files = {case.id: case for case in map(_case_of, files)}
    if len(of_files) < len(files):
        raise UsageError("two plans or experiments have the same file name; rename one")
    own = _own_scenarios([*filter(_is_python, patterns)])
    others = [pattern for pattern in patterns if not (is_plan_or_experiment(pattern) or _is_python(pattern))]
    has_scenarios = others or profile or not patterns
    return [*(_scenarios(others, profile, own) if has_scenarios else own), *of_files.values()]


def with_plan_version(layers: Sequence[Layer], selectors: Sequence[str]) -> list[Layer]:
    """The options, below which goes the release that the selected plans name."""
    cases = map(_case_of, filter(is_plan_or_experiment, selectors))
    versions = sorted({read_plan(Path(case.plan)).version for case in cases if case.plan} - {""})
    choices = [[{"target": "gpu-operator", "version": version}, *layers] for version in versions]
    if not choices or combined(layers).get("provider") == EXISTING:
        return list(layers)
    if combined(choices[0]) != combined(choices[-1]):
        raise UsageError(f"the plans are for {' and '.join(versions)}; run them apart, or add --version")
    return choices[0]


def shard_of(cases: Sequence[Case], number: int, count: int) -> list[Case]:
    """Equal slices, in which the cases of one installation stay together."""
    setups = list(dict.fromkeys(case.setup for case in cases))
    ordered = sorted(cases, key=lambda case: setups.index(case.setup))
    return ordered[(number - 1) * len(cases) // count : number * len(cases) // count]


def profiles_of(names: Iterable[str], selected: Sequence[Case] = ()) -> dict[str, dict[str, Level]]:
    """For each of them that exists, the level of each of its cases, with the user's own among the selected."""
    cases = [*all_cases(), *(case for case in selected if case.module)]
    profiles = {
        name: {case.id: case.level for case in cases if OTHER_NAMES.get(name, name) in case.profiles} for name in names
    }
    return {name: levels for name, levels in profiles.items() if levels}


def _case_of(selector: str) -> Case:
    """`plans/NAME.yaml` or `experiments/NAME.yaml` finds a shipped file from any folder."""
    shipped = data_path(selector)
    file = shipped if not Path(selector).exists() and shipped.is_file() else Path(selector)
    return plan_case(file) if is_plan(read_mapping(file)) else experiment_case(file)


def _is_python(selector: str) -> bool:
    return selector.partition("::")[0].endswith(".py")


def _own_scenarios(selectors: Sequence[str]) -> list[Case]:
    """Each is FILE.py or FILE.py::PATTERN."""
    chosen: list[Case] = []
    for name, _, pattern in (selector.partition("::") for selector in selectors):
        if "[" in str(file := Path(name).resolve()):
            raise UsageError(f"pytest takes no path with a bracket, such as {file}; rename it")
        cases = cases_in(file)
        for taken in sorted(taken_ids().intersection(case.scenario_id for case in cases)):
            raise UsageError(f"{file} reuses the suite's id {taken}; give the scenario another")
        if not (matching := [case for case in cases if _matches(case, pattern or "*")]):
            raise UsageError(f"{file} has no scenario {pattern!r}; it has {', '.join(case.id for case in cases)}")
        chosen += [case for case in matching if case not in chosen]
    for name in (name for name, count in Counter(case.id for case in chosen).items() if count > 1):
        raise UsageError(f"two files have the scenario id {name}; rename one")
    return chosen


def _scenarios(patterns: Sequence[str], profile: str | None, own: Sequence[Case]) -> list[Case]:
    """Of the user's own, those in no profile run beside any."""
    cases = all_cases()
    profiles = sorted({name for case in (*cases, *own) for name in case.profiles})
    chosen = set() if profile is None else {OTHER_NAMES.get(name, name) for name in map(str.strip, profile.split(","))}
    for name in chosen.difference(profiles):
        raise UsageError(f"no profile {name!r}; use {' or '.join([*OTHER_NAMES, *profiles])}")
    candidates = [case for case in cases if not chosen or chosen.intersection(case.profiles)]
    for pattern in patterns:
        if not any(_matches(case, pattern) for case in cases):
            known = [name for case in cases for name in (case.scenario_id, case.id)]
            hint = "".join(f"did you mean {name}? " for name in difflib.get_close_matches(pattern, known, n=1))
            raise UsageError(f"no scenario {pattern!r}; {hint}`gpu-conformance list` shows them all")
        if not any(_matches(case, pattern) for case in candidates):
            raise UsageError(f"{pattern!r} is not in the profile {profile}; leave out --profile")
    built_in = [case for case in candidates if not patterns or any(_matches(case, pattern) for pattern in patterns)]
    return [*built_in, *(case for case in own if not (chosen and case.profiles) or chosen.intersection(case.profiles))]


def _matches(case: Case, pattern: str) -> bool:
    is_its_issue = bool(case.upstream) and pattern.lstrip("#") in (case.upstream, case.upstream.partition("#")[2])
    return is_its_issue or fnmatchcase(case.id, pattern) or fnmatchcase(case.scenario_id, pattern)
