"""Writes every report of a run."""

from conformance.reporting.allure_page import write_page
from conformance.reporting.allure_results import write_allure_results
from conformance.reporting.junit import write_junit
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder


def publish(folder: RunFolder) -> Run:
    run = folder.gather()
    write_junit(run, folder.junit)
    write_allure_results(run, folder)
    folder.finish()
    write_page(folder.allure_results, run.title, folder.page)
    return run
