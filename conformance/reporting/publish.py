"""Writes every report of a run."""

from dataclasses import replace

from conformance.errors import UsageError
from conformance.programs.cache import announce
from conformance.reporting.allure_page import write_page
from conformance.reporting.allure_results import write_allure_results
from conformance.reporting.bug_reports import write_bug_reports
from conformance.reporting.gate import as_recorded, decided
from conformance.reporting.junit import write_junit
from conformance.reporting.merging import gathered
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder


def publish(folder: RunFolder, run: Run | None = None) -> Run:
    """Of a run that the gate has judged, or else of what the folder has."""
    folder.require_own_reports()
    judged = run or as_recorded(gathered(folder))
    reports = _write(judged, folder)
    try:
        write_page(folder, judged, reports)
    except UsageError as error:  # the verdicts stand without the page
        if run is None:
            raise
        announce(str(error))
        if judged.decision.status == "passed":
            judged = decided(replace(judged, gate=None), judged.decision.strict, ["The report could not be written"])
            _write(judged, folder)
    return judged


def _write(run: Run, folder: RunFolder) -> dict[str, str]:
    """Return the report of each bug."""
    folder.settle(run)
    write_junit(run, folder.junit)
    write_allure_results(run, folder)
    folder.finish()
    return write_bug_reports(run, folder)
