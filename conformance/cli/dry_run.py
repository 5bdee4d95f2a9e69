"""`run --dry-run`: what would change, which rights are missing, and how long it would take."""

import io
import math
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from conformance.cli.catalog import select
from conformance.cli.pytest_run import run_pytest
from conformance.clusters.existing import WOULD_REACH
from conformance.config.settings import Settings
from conformance.kube.api import POD, Object
from conformance.kube.objects import container_statuses
from conformance.reporting.results import EXIT_INCOMPLETE, Result, printable
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import Case
from conformance.runner.environment import pending_results
from conformance.runner.existing_environment import ExistingEnvironment, adopt
from conformance.runner.rights import missing_rights, rules_of

_PROFILE_OF = {"reads": "health", "creates": "workloads", "disturbs": "deployment"}
_POD_SECONDS = 15  # for test pods to come and go


def dry_run(settings: Settings) -> int:
    """Missing rights fail it only if the options allow the changes, so that a reader can preview another's run."""
    selected = [case for case in select(settings.options.scenarios, settings.options.profile or None) if case.existing]
    with tempfile.TemporaryDirectory() as scratch, adopt(replace(settings, out=Path(scratch))) as environment:
        results = _until_the_first_change([case for case in selected if case.existing != "reads"], environment)
        access, namespace = environment.access, environment.found.namespace
        profiles = [profile for way, profile in _PROFILE_OF.items() if any(case.existing == way for case in selected)]
        missing = list(missing_rights(access.api(), rules_of(profiles, namespace)))
        going_ahead = {result.id for result in results if result.message.startswith(WOULD_REACH)}
        duration = _duration([case for case in selected if case.id in going_ahead], environment)
    lines = [f"{result.id}: {result.message}" for result in results] or ["These scenarios only read."]
    lines += [f"This account may not {right}." for right in missing]
    lines += [f"`gpu-conformance rbac {profiles[-1]}` prints the rights." if missing else "No right is missing."]
    print(*map(printable, [*lines, duration]), sep="\n")
    is_refused = bool(missing) and (access.is_disruptive or access.runs_workloads)
    return EXIT_INCOMPLETE if is_refused or any(result.verdict == "inconclusive" for result in results) else 0


def _until_the_first_change(cases: Sequence[Case], environment: ExistingEnvironment) -> list[Result]:
    """That says what it would do. Nothing is kept."""
    folder = RunFolder(environment.settings.out)
    folder.begin({}, {})
    folder.expect(pending_results(cases, environment.settings))
    if cases:
        with redirect_stdout(io.StringIO()):
            run_pytest(replace(environment, selected=cases), 1)
    return [result for result in folder.gather().results if result.is_case]


def _duration(cases: Sequence[Case], environment: ExistingEnvironment) -> str:
    deadlines, faults = environment.deadlines, sum(case.existing == "disturbs" for case in cases)
    pods = environment.access.api().get(POD, environment.found.namespace)["items"]
    healing = min(max(map(_seconds_to_ready, pods), default=0), deadlines.install)
    usual = deadlines.reaction + len(cases) * _POD_SECONDS + faults * (healing + deadlines.reaction)
    basis = f", if each fault heals in {healing:.0f} s, as long as the slowest operand took to get ready" * bool(faults)
    limit = f" A target that does not heal is given {deadlines.install / 60:.0f} min." * bool(faults)
    return f"Expected duration: about {math.ceil(usual / 60)} min{basis}.{limit}"


def _seconds_to_ready(pod: Object) -> float:
    starts = [status["state"].get("running", {}).get("startedAt") for status in container_statuses(pod)]
    conditions = pod["status"].get("conditions", [])
    ready = [found.get("lastTransitionTime") for found in conditions if found["type"] == "Ready"]
    if not (starts and ready and all([*starts, *ready])):
        return 0
    return max(0, (datetime.fromisoformat(ready[0]) - datetime.fromisoformat(max(starts))).total_seconds())
