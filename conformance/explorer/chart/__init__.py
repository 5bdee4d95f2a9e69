"""The `chart` strategy: renders a chart with every value, and judges what comes out."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from conformance.explorer.chart.helm import Render, helm_steps
from conformance.explorer.chart.judge import Judge
from conformance.explorer.chart.routes import Routes
from conformance.explorer.chart.search import ChartFinding, Search
from conformance.explorer.coverage import Covered
from conformance.kube.api import Api
from conformance.oracles.offences import Offence
from conformance.targets.profile import TargetProfile
from conformance.targets.target import Target

__all__ = ["ChartFinding", "ChartReport", "Render", "explore_chart", "helm_steps", "judge_renders"]
_latest: dict[str, Routes] = {}  # learning takes seconds, and replays follow a search


@dataclass(frozen=True)
class ChartReport:
    findings: list[ChartFinding]
    coverage: list[Covered]


def explore_chart(
    target: Target, profile: TargetProfile, api: Api | None, progress: Callable[[str], None]
) -> ChartReport:
    """Without an API server, built-in objects get only a check of their types."""
    progress("learning where each value of the chart arrives")
    judge = Judge(_routes(target, profile), profile, api)
    search = Search(judge)
    for name, mode in judge.routes.modes.items():
        progress(f"trying {len(judge.routes.values)} values with the setup {name}")
        search.explore(mode)
    progress("shrinking the chart's findings")
    return ChartReport(search.findings(profile.why_meant), list(_coverage(judge, search, profile)))


def judge_renders(target: Target, profile: TargetProfile, api: Api | None, renders: Sequence[Render]) -> list[Offence]:
    judge = Judge(_routes(target, profile), profile, api)
    return list({offence.name: offence for render in renders for offence in judge(render)}.values())


def _routes(target: Target, profile: TargetProfile) -> Routes:
    key = json.dumps([target.chart_digest, target.user_values, target.details, profile.chart], default=str)
    if key not in _latest:
        _latest.clear()
        _latest[key] = Routes(target, profile)
    return _latest[key]


def _coverage(judge: Judge, search: Search, profile: TargetProfile) -> Iterator[Covered]:
    routes = judge.routes
    for path, reason in routes.untried.items():
        yield Covered("value", ".".join(path), "not-tried", reason)
    for path, value in routes.values.items():
        if path not in search.tried:
            yield Covered("value", value.name, "not-tried", "no setup renders, or no sample fits its schema")
        elif path not in routes.arriving and (path in routes.dropped or judge.arrivals.is_idle(path)):
            reason = profile.why_meant(Offence("effect", f"{value.name} does nothing", "", "").name)
            yield Covered("value", value.name, "no-effect", reason)
        else:
            yield Covered("value", value.name, "effect")
