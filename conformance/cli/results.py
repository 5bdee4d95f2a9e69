"""`report` and `compare`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from conformance.cli.catalog import all_cases
from conformance.config import gating
from conformance.config.flags import layer_of_flags
from conformance.config.gating import judged_today
from conformance.config.options import Options
from conformance.errors import UsageError
from conformance.invariants import INVARIANTS
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.merging import copy_evidence, gathered, merged_shards
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_PASSED, INVARIANT, gate_line
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.terminal import summary


def report(parsed: Namespace) -> int:
    options, folders = (
        Options.of([layer_of_flags(parsed)]),
        [RunFolder(Path(name).resolve()) for name in parsed.folders],
    )
    for path in dict.fromkeys(folder.path for folder in folders):
        RunFolder(path).require_idle()
    if len(folders) == 1 and not options.given:
        saved = folders[0].gate_options()  # of a run that was killed before its gate was decided
        gate = None if saved is None else gate_of(Options.of([saved]))
        run = publish(folders[0], judged_today(gate, gathered(folders[0])) if gate else None)
        print(*summary(run, folders[0].page), gate_line(run), sep="\n")
        return EXIT_PASSED
    if "out" not in options.given or any(folder.path.is_relative_to(options.out) for folder in folders):
        raise UsageError("the new report needs a folder of its own; add --out DIR, outside the runs")
    out = RunFolder(Path(options.out))
    gate, runs = gate_of(options, out), list(map(gathered, folders))
    judged = judged_today(gate, merged_shards(folders, runs) if runs[1:] or runs[0].shard else runs[0])
    out.begin(judged.target, judged.environment)
    out.settle(judged)
    copy_evidence(judged, folders, runs, out)
    judged = publish(out, judged)
    print(*summary(judged, out.page), gate_line(judged), sep="\n")
    return judged.decision.exit_status


def compare(parsed: Namespace) -> int:
    """The gate of B with A as its baseline. B's own waivers and strictness still hold."""
    earlier, later, options = (
        read_run(Path(parsed.earlier)),
        read_run(Path(parsed.later)),
        Options.of([layer_of_flags(parsed)]),
    )
    strict = bool(later.gate and later.gate.strict) if options.strict is None else options.strict
    judged = judged_today(
        replace(gate_of(options), baseline=earlier, strict=strict, keeps_waived=True), replace(later, shard="")
    )
    changes = Comparison.of(earlier.results, judged.results)
    print(*(changes.as_markdown if parsed.markdown else changes.as_text)(earlier, judged), sep="\n")
    return judged.decision.exit_status


def gate_of(options: Options, out: RunFolder | None = None) -> Gate:
    known_ids = [*(case.id for case in all_cases()), *(f"{INVARIANT}/{invariant.name}" for invariant in INVARIANTS)]
    return replace(gating.gate_of(options, out), known_ids=known_ids)
