"""The gate that the options ask for."""

from datetime import UTC, datetime
from pathlib import Path

from conformance.config.options import Options
from conformance.errors import UsageError
from conformance.reporting.gate import Gate
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder, read_run
from conformance.reporting.waivers import read_waivers


def gate_of(options: Options, out: RunFolder | None = None) -> Gate:
    baseline = Path(options.baseline) if options.baseline else None
    if baseline and out and out.would_overwrite(baseline / "results.json" if baseline.is_dir() else baseline):
        raise UsageError(f"this run would overwrite its --baseline in {out.path}; copy that, or choose another --out")
    return Gate(
        strict=bool(options.strict),
        baseline=read_run(baseline) if baseline else None,
        waivers=[waiver for file in options.waivers for waiver in read_waivers(file)],
    )


def judged_today(gate: Gate, run: Run) -> Run:
    return gate.applied(run, datetime.now(UTC).date())
