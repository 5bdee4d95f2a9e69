"""`list` and `explain`."""

import json
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from conformance.cli.catalog import select
from conformance.reporting.results import upstream_url
from conformance.runner.cases import Case
from conformance.targets.sources.reference import known_defects


def list_scenarios(parsed: Namespace) -> int:
    scenarios = _scenarios(select([], parsed.profile))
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
    for scenario in _scenarios(select([parsed.id])):
        defects = [
            f"{name}: {defect['does']}"
            for name, defect in known_defects().items()
            if defect["fails"].partition("/")[0] == scenario["id"]
        ]
        differing = scenario["advisory_cases"] if scenario["level"] == "required" else []
        facts = {
            "Level": scenario["level"],
            "Profiles": ", ".join(scenario["profiles"]),
            "Needs": ", ".join(scenario["needs"]),
            "Upstream": "\n".join(map(upstream_url, scenario["upstreams"])),
            "Cases": "\n".join(case + " (advisory)" * (case in differing) for case in scenario["cases"]),
            "Defect": "\n".join(defects),
        }
        print(f"{scenario['id']}\n\n{textwrap.fill(scenario['claim'], 100)}\n")
        for name, value in facts.items():
            if value:
                print(f"{name + ':':<10}" + value.replace("\n", "\n" + " " * 10))
    return 0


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
