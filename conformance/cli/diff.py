"""`diff`, and `summary`, which puts the gate and the diff into one text for a pull request."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from conformance.config.gating import judged_today
from conformance.errors import UsageError
from conformance.reporting.comparison import Comparison
from conformance.reporting.diff.comparison import Diff, read_accepted
from conformance.reporting.diff.output import as_json, as_markdown, as_page, as_text
from conformance.reporting.gate import Gate
from conformance.reporting.own_files import DIFF_PAGE, is_own_report
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_FAILED, EXIT_PASSED
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.saved_runs import opened_run


def diff(parsed: Namespace) -> int:
    if parsed.markdown and parsed.json:
        raise UsageError("--markdown and --json both choose the output; leave one out")
    found = _diff_of(parsed)
    print(*(as_markdown if parsed.markdown else as_json if parsed.json else as_text)(found), sep="\n")
    return EXIT_FAILED if found.open_changes else EXIT_PASSED


def summary(parsed: Namespace) -> int:
    """Changes gate only if there is a file to accept them in."""
    later, has_baseline = read_run(Path(parsed.later)), Path(parsed.earlier, "results.json").exists()
    earlier = read_run(Path(parsed.earlier)) if has_baseline else replace(later, results=[])
    gate = Gate(
        baseline=earlier if has_baseline else None, strict=bool(later.gate and later.gate.strict), keeps_waived=True
    )
    judged = judged_today(gate, replace(later, shard=""))
    print(*Comparison.of(earlier.results, judged.results).as_markdown(earlier, judged), "", sep="\n")
    if not has_baseline:
        print("There is no baseline yet, so every failure counts, and nothing is compared.")
        return judged.decision.exit_status
    found = _diff_of(parsed)
    print(*as_markdown(found), sep="\n")
    return judged.decision.exit_status or (EXIT_FAILED if parsed.accept and found.open_changes else EXIT_PASSED)


def _diff_of(parsed: Namespace) -> Diff:
    accepted = read_accepted(Path(parsed.accept)) if parsed.accept else {}
    with opened_run(Path(parsed.earlier)) as earlier, opened_run(Path(parsed.later)) as later:
        found = Diff.of(earlier, later, accepted)
    if parsed.page:
        _write_page(found, Path(parsed.later))
    return found


def _write_page(found: Diff, out: Path) -> None:
    if not out.is_dir():
        raise UsageError(f"the page goes into the second run's folder, and {out} is none; give that folder")
    if (page := out / DIFF_PAGE).exists() and not is_own_report(page):
        raise UsageError(f"{page} is not from an earlier diff and would be overwritten; move it")
    (folder := RunFolder(out)).require_idle()
    page.write_text("\n".join(as_page(found)), encoding="utf-8")
    publish(folder)
