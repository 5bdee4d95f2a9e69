"""`report` and `compare`, and how every command ends that has results."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from conformance.cli.catalog import all_cases
from conformance.errors import UsageError
from conformance.fixtures.options import Layer, layer_of_flags
from conformance.invariants import INVARIANTS
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.merging import copy_evidence, merged_shards
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_FAILED, EXIT_INCOMPLETE, EXIT_PASSED, INVARIANT, Result, Run
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.terminal import summary
from conformance.reporting.waivers import read_waivers


def report(parsed: Namespace) -> int:
    options, folders = layer_of_flags(parsed), [RunFolder(Path(each).resolve()) for each in parsed.folders]
    for folder in dict.fromkeys(each.path for each in folders):
        RunFolder(folder).require_idle()
    if len(folders) == 1 and not options:
        print(*summary(publish(folders[0]), folders[0].page), sep="\n")
        return 0
    if "out" not in options or any(folder.path.is_relative_to(options["out"]) for folder in folders):
        raise UsageError("the new report needs a folder of its own; add --out DIR, outside the runs")
    gate, runs, out = gate_of(options), [folder.gather() for folder in folders], RunFolder(Path(options["out"]))
    merged = merged_shards(folders, runs) if runs[1:] or runs[0].shard else runs[0]
    out.begin(merged.target, merged.environment)
    copy_evidence(merged, folders, runs, out)
    return conclude(out, merged, gate)[1]


def compare(parsed: Namespace) -> int:
    earlier, later = read_run(Path(parsed.earlier)), read_run(Path(parsed.later))
    changes = Comparison.of(earlier.results, later.results)
    print(*(changes.as_markdown if parsed.markdown else changes.as_text)(earlier, later), sep="\n")
    return (
        EXIT_FAILED
        if _any_required(changes.broke)
        else EXIT_INCOMPLETE
        if _any_required(changes.no_longer_ran)
        else EXIT_PASSED
    )


def gate_of(options: Layer) -> Gate:
    return Gate(
        strict=options.get("strict", False),
        baseline=read_run(Path(options["baseline"])) if "baseline" in options else None,
        waivers=[waiver for each in options.get("waivers", []) for waiver in read_waivers(each)],
        known_ids=[*(case.id for case in all_cases()), *(f"{INVARIANT}/{each.name}" for each in INVARIANTS)],
    )


def conclude(folder: RunFolder, run: Run, gate: Gate) -> tuple[Run, int]:
    """Write the reports and the summary. Return the run as the gate sees it, and the exit status."""
    judged = gate.applied(run, datetime.now(UTC).date())
    status = gate.exit_status(judged)
    folder.settle(judged)
    try:
        publish(folder)
    except UsageError as error:  # the verdicts stand without the page
        print(f"gpu-conformance: {error}", file=sys.stderr)
        status = status or EXIT_INCOMPLETE
    print(*summary(judged, folder.page), sep="\n")
    return judged, status


def _any_required(results: Sequence[Result]) -> bool:
    return any(each.level == "required" for each in results)
