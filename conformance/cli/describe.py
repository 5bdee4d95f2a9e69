"""`list` and `explain`."""

import json
import re
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from conformance.cli.case_source import arguments_of, steps_of
from conformance.cli.catalog import all_cases, select
from conformance.cli.explaining import explanation_of
from conformance.config.layers import is_plan_or_experiment
from conformance.data import data_path
from conformance.reporting.bugs import BUG, bug_id
from conformance.reporting.results import printable, upstream_url
from conformance.runner.cases import Case
from conformance.targets.setup_values import values_of
from conformance.targets.setup_words import nodes_in_words
from conformance.targets.setups import DRIVER_SECRET
from conformance.targets.sources.reference import known_defects
from conformance.verdicts import slug

_WIDTH = 100
_BUG = (
    "groups the failures of a run that seem to have one cause. `bugs` in results.json lists them, and the folder "
    "`bugs` has its report. It is named after what follows."
)


def list_scenarios(parsed: Namespace) -> int:
    scenarios = _scenarios(select(parsed.selectors, parsed.profile))
    if parsed.json:
        print(json.dumps(scenarios, indent=2))
        return 0
    if parsed.markdown:
        print(*_catalogue(scenarios), sep="\n")
        return 0
    print(f"{'SCENARIO':<30}{'LEVEL':<10}{'PROFILES':<19}CASES")
    for scenario in scenarios:
        cases = ", ".join(case.partition("/")[2] for case in scenario["cases"])
        print(f"{scenario['id']:<30}{scenario['level']:<10}{','.join(scenario['profiles']):<19}{cases}".rstrip())
    return 0


def explain(parsed: Namespace) -> int:
    name = parsed.id
    if name.startswith(BUG):
        print(textwrap.fill(f"{printable(name)} {_BUG}", _WIDTH, break_on_hyphens=False), end="\n\n")
        if cases := [case for case in all_cases() if case.upstream and bug_id(case.upstream) == name]:
            _explain_cases(cases, with_steps=False)
            return 0
        if "/" not in (name := name.removeprefix(BUG)) and re.search(r"-\d+$", name):
            print("No built-in scenario names that issue, so a plan or a scenario of your own does.")
            return 0
    if explanation := explanation_of(name):
        _print(name, *explanation)
    elif name.partition("/")[0] in ("plan", "experiment") and not is_plan_or_experiment(name):
        _explain_file(name)
    elif whole := next((case for case in all_cases() if case.id == name.rpartition("/")[0]), None):
        _print(name, f"One of the things that were wrong when {whole.id} failed. It is excused by itself.", {})
        _explain_cases([whole])
    else:
        _explain_cases(select([name]))
    return 0


def _explain_file(result_id: str) -> None:
    """An id has only the file's name, so look where such files usually are."""
    sort, name = [*result_id.split("/"), ""][:2]
    folders = Path(), Path(f"{sort}s"), data_path(f"{sort}s")
    files = (file for folder in folders for file in sorted(folder.glob("*")) if slug(file.stem.lower()) == name)
    if file := next((file for file in files if is_plan_or_experiment(str(file)) and file.is_file()), None):
        _explain_cases(select([str(file)]))
    else:
        remedy = 'Give that file in place of the id; the result\'s "Repeat with" names it.'
        _print(result_id, f"The {sort} in a file named {name}, which is not in this folder. {remedy}", {})


def _explain_cases(cases: Sequence[Case], with_steps: bool = True) -> None:
    for scenario in _scenarios(cases):
        own = [case for case in cases if case.id in scenario["cases"]]
        defects = [
            f"{name}: {defect['does']}"
            for name, defect in known_defects().items()
            if defect["fails"].partition("/")[0] == scenario["id"]
        ]
        differing = scenario["advisory_cases"] if scenario["level"] == "required" else []
        is_alike = len({case.setup for case in own}) == 1
        facts = {
            "Level": scenario["level"],
            "Profiles": ", ".join(scenario["profiles"]),
            "Needs": ", ".join(scenario["needs"]),
            "Upstream": "\n".join(map(upstream_url, scenario["upstreams"])),
            "Cases": "\n".join(case + " (advisory)" * (case in differing) for case in scenario["cases"]),
            "Defect": "\n".join(defects),
        }
        if with_steps:
            facts["Set-up"] = _setup(own[0]) if is_alike else "Each case has its own; explain one of them."
            facts["Given"] = "" if own[1:] else textwrap.fill(arguments_of(own[0]), _WIDTH)
            facts["Steps"] = steps_of(own[0])
        _print(own[0].id if own[0].file else scenario["id"], scenario["claim"], facts)


def _setup(case: Case) -> str:
    if case.existing:
        return "What is installed on your cluster, with --provider existing"
    setup = case.setup
    values = yaml.safe_dump(values_of(setup), default_flow_style=None, sort_keys=False, width=_WIDTH)
    objects = [f"{found['kind']} {found['metadata']['name']}" for found in json.loads(setup.objects)]
    objects += [f"Secret {DRIVER_SECRET}"] * setup.has_secret
    chart = "The chart in --upgrade-from" if setup.variant == "older-chart" else "The chart"
    lines = [*nodes_in_words(setup), *(f"The {title}" for title in objects), f"{chart}, with these values:"]
    return "\n".join([*lines, textwrap.indent(values.rstrip(), "  ")])


def _print(title: str, paragraph: str, facts: Mapping[str, str]) -> None:
    lines = [f"{name + ':':<10}" + textwrap.indent(fact, " " * 10).lstrip() for name, fact in facts.items() if fact]
    parts = [title, textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False), "\n".join(lines)]
    print(printable("\n\n".join(filter(None, parts))), end="\n\n")


def _catalogue(scenarios: list[dict[str, Any]]) -> Iterator[str]:
    yield "# Catalogue\n\n`make catalogue` writes this page from the code. A case in italics is advisory."
    for profiles, group in groupby(
        sorted(scenarios, key=lambda scenario: scenario["profiles"] or ["~"]), lambda scenario: scenario["profiles"]
    ):
        yield f"\n## In {' and '.join(f'`{name}`' for name in profiles) or 'no profile'}\n"
        yield "| Scenario | Claim | Cases | Upstream |\n|---|---|---|---|"
        for scenario in group:
            names = {case: case.partition("/")[2] or "one" for case in scenario["cases"]}
            cases = [f"*{name}*" if case in scenario["advisory_cases"] else name for case, name in names.items()]
            links = [f"[{issue.partition('#')[2]}]({upstream_url(issue)})" for issue in scenario["upstreams"]]
            claim = scenario["claim"].replace("_*", "_\\*")
            yield f"| `{scenario['id']}` | {claim} | {', '.join(cases)} | {', '.join(links)} |"


def _scenarios(cases: Sequence[Case]) -> list[dict[str, Any]]:
    groups = [list(group) for _, group in groupby(cases, lambda case: case.scenario_id)]
    return [
        {
            "id": group[0].scenario_id,
            "level": group[0].level,
            "claim": group[0].claim,
            "upstream": group[0].upstream,
            "upstreams": list(dict.fromkeys(case.upstream for case in group if case.upstream)),
            "profiles": list(group[0].profiles),
            "needs": sorted({feature.kind.name for case in group for feature in case.setup.features}),
            "cases": [case.id for case in group],
            "advisory_cases": [case.id for case in group if case.level == "advisory"],
        }
        for group in groups
    ]
