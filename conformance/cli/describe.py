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
    for each in scenarios:
        cases = ", ".join(case.partition("/")[2] for case in each["cases"])
        print(f"{each['id']:<30}{each['level']:<10}{','.join(each['profiles']):<19}{cases}".rstrip())
    return 0


def explain(parsed: Namespace) -> int:
    for each in _scenarios(select([parsed.id])):
        defects = [
            f"{name}: {defect['does']}"
            for name, defect in known_defects().items()
            if defect["fails"].partition("/")[0] == each["id"]
        ]
        differing = each["advisory_cases"] if each["level"] == "required" else []
        facts = {
            "Level": each["level"],
            "Profiles": ", ".join(each["profiles"]),
            "Needs": ", ".join(each["needs"]),
            "Upstream": "\n".join(map(upstream_url, each["upstreams"])),
            "Cases": "\n".join(case + " (advisory)" * (case in differing) for case in each["cases"]),
            "Defect": "\n".join(defects),
        }
        print(f"{each['id']}\n\n{textwrap.fill(each['claim'], 100)}\n")
        for name, value in facts.items():
            if value:
                print(f"{name + ':':<10}" + value.replace("\n", "\n" + " " * 10))
    return 0


def _catalogue(scenarios: list[dict[str, Any]]) -> Iterator[str]:
    yield "# Catalogue\n\n`make catalogue` writes this page from the code. A case in italics is advisory."
    for profiles, group in groupby(
        sorted(scenarios, key=lambda each: each["profiles"] or ["~"]), lambda each: each["profiles"]
    ):
        yield f"\n## In {' and '.join(f'`{name}`' for name in profiles) or 'no profile'}\n"
        yield "| Scenario | Claim | Cases | Upstream |\n|---|---|---|---|"
        for each in group:
            names = {case: case.partition("/")[2] or "one" for case in each["cases"]}
            cases = [f"*{name}*" if case in each["advisory_cases"] else name for case, name in names.items()]
            links = [f"[{issue.partition('#')[2]}]({upstream_url(issue)})" for issue in each["upstreams"]]
            claim = each["claim"].replace("_*", "_\\*")
            yield f"| `{each['id']}` | {claim} | {', '.join(cases)} | {', '.join(links)} |"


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
