"""Running the selected cases with pytest, and showing progress instead of its output."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import conformance
from conformance.fixtures.plugin import ENVIRONMENT
from conformance.reporting.results import Result, printable
from conformance.reporting.terminal import verdict_line
from conformance.runner.environment import Environment

_PLUGINS = ("conformance.fixtures.plugin", "xdist.plugin", "allure_pytest.plugin", "pytest_timeout", "no:cacheprovider")
_BROKEN = (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)


def run_pytest(
    environment: Environment, workers: int, gated: Callable[[Result], Result] = lambda result: result
) -> None:
    """`gated` says what the gate will make of a result, for the lines of progress."""
    cases, package = environment.selected or (), Path(conformance.__file__).resolve().parent
    settings = environment.settings
    where = f", on {environment.provider_name} clusters" * settings.options.fast
    print(f"Running {len(cases)} case{'s' * (len(cases) > 1)} against {settings.source.name}{where}", flush=True)
    # The user's own pytest settings and plugins must not change a verdict.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    arguments = [
        *sorted({case.module or str(package / ("fixtures/files.py" if case.file else "scenarios")) for case in cases}),
        *(f"--config-file={os.devnull}", f"--rootdir={package}", "--noconftest", "--assert=plain", "--tb=short"),
        *(part for name in _PLUGINS for part in ("-p", name)),
        # Even one worker is a process of its own, so that its death leaves someone to write the report.
        *(f"--numprocesses={workers}", "--dist=loadgroup", f"--maxfail={int(environment.keeps_failure)}"),
    ]
    driver = _Driver(environment, gated)
    with redirect_stdout(io.StringIO()) as own_output:
        status = pytest.main(arguments, plugins=[driver])
    if status in _BROKEN:
        print(printable(environment.settings.redactor.text(own_output.getvalue())), file=sys.stderr)


class _Driver:
    def __init__(self, environment: Environment, gated: Callable[[Result], Result]) -> None:
        self._environment, self._gated, self._done, self._terminal = environment, gated, 0, sys.stdout

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        config.stash[ENVIRONMENT] = self._environment

    def pytest_runtest_logstart(self, location: tuple[str, int | None, str]) -> None:
        self._show(f"        started        {location[2]}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, saved in report.user_properties:
            if name == "gpu-conformance" and isinstance(saved, dict):
                self._done += 1
                line = verdict_line(self._gated(Result.parse(saved)))
                self._show(f"[{self._done:>2}/{len(self._environment.selected or ())}] {line}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext, file=sys.stderr)

    def _show(self, line: str) -> None:
        print(line, file=self._terminal, flush=True)
