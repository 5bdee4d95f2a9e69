"""`report` and `compare`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from conformance.cli.bundling import BundleOrder, require_bundlable
from conformance.cli.catalog import all_cases
from conformance.config import gating
from conformance.config.flags import layer_of_flags
from conformance.config.gating import judged_today
from conformance.config.options import BUNDLE_OPTIONS, Options
from conformance.errors import UsageError
from conformance.invariants import INVARIANTS
from conformance.reporting.comparison import Comparison
from conformance.reporting.gate import Gate
from conformance.reporting.merging import copy_evidence, gathered, merged_shards
from conformance.reporting.provenance import Provenance, read_provenance, require_room_for_provenance, save_provenance
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_PASSED, INVARIANT, Run, gate_line
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.saved_runs import read_saved_run
from conformance.reporting.terminal import summary
from conformance.reporting.waiver_drafts import write_waivers


def report(parsed: Namespace) -> int:
    options, folders = (
        Options.of([layer_of_flags(parsed)]),
        [RunFolder(Path(name).resolve()) for name in parsed.folders],
    )
    for path in dict.fromkeys(folder.path for folder in folders):
        RunFolder(path).require_idle()
    is_in_place = len(folders) == 1 and options.given == options.given_of(BUNDLE_OPTIONS)
    if not is_in_place and (
        "out" not in options.given or any(folder.path.is_relative_to(options.out) for folder in folders)
    ):
        raise UsageError("the new report needs a folder of its own; add --out DIR, outside the runs")
    out = folders[0] if is_in_place else RunFolder(Path(options.out))
    bundle = BundleOrder.of(options, out, *folders)
    provenance = None if is_in_place and not bundle else _provenance(folders[0], bundle)
    if is_in_place:
        judged = _published_again(out)
    else:
        require_room_for_provenance(out)
        judged = _published_into(out, folders, gate_of(options, out))
        if provenance:
            provenance["waivers"] = list(options.waivers)  # this gate replaces that of the run
            save_provenance(out, provenance)
    print(*summary(judged, out.page), sep="\n")
    if parsed.write_waivers:
        print(write_waivers(judged, Path(parsed.write_waivers)))
    if bundle and provenance:
        bundle.write(out, judged, provenance)
    print(gate_line(judged))
    return EXIT_PASSED if is_in_place else judged.decision.exit_status


def _provenance(folder: RunFolder, bundle: BundleOrder | None) -> Provenance | None:
    """Shards are merged only if they agree, so that of the first is that of all."""
    run = read_run(folder.path)
    provenance = read_provenance(folder, run)
    if bundle:
        require_bundlable(folder, run, provenance)
    return provenance


def _published_again(folder: RunFolder) -> Run:
    saved = folder.gate_options()  # of a run that was killed before its gate was decided
    gate = None if saved is None else gate_of(Options.of([saved]))
    return publish(folder, judged_today(gate, gathered(folder)) if gate else None)


def _published_into(out: RunFolder, folders: list[RunFolder], gate: Gate) -> Run:
    runs = list(map(gathered, folders))
    judged = judged_today(gate, merged_shards(folders, runs) if runs[1:] or runs[0].shard else runs[0])
    out.begin(judged.target, judged.environment)
    out.settle(judged)
    copy_evidence(judged, folders, runs, out)
    return publish(out, judged)


def compare(parsed: Namespace) -> int:
    """The gate of B with A as its baseline. B's own waivers and strictness still hold."""
    earlier, later, options = (
        read_saved_run(Path(parsed.earlier)),
        read_saved_run(Path(parsed.later)),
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
