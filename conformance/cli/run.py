"""`run` and `report`."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pytest

import conformance.scenarios
from conformance.cli.catalog import select
from conformance.errors import UsageError
from conformance.fixtures.cases import Case
from conformance.fixtures.options import Settings
from conformance.fixtures.preparation import describe_run, pending_results, prepare
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_INCOMPLETE, EXIT_INTERRUPTED, Result, exit_status, printable
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.terminal import summary, verdict_line

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PLUGINS = ("conformance.fixtures.plugin", "xdist.plugin", "allure_pytest.plugin", "pytest_timeout")


def run(options: Namespace) -> int:
    cases = select(options.scenarios, options.profile)
    settings = Settings.read(options)
    folder = RunFolder(settings.out)
    interrupts = _Interrupts()
    try:
        prepare(settings)
    except KeyboardInterrupt:
        interrupts.seen = True
    target, environment = describe_run(settings)
    folder.begin(target, environment)
    folder.expect(pending_results(cases, settings))
    for path in target["overridden_values"]:
        print(printable(f"Note: the suite overrides your value of {path}"))
    try:
        if not interrupts.seen:
            _run_pytest(cases, settings, min(options.workers, len(cases)))
    except KeyboardInterrupt:
        interrupts.seen = True
    status = _publish(folder, options.strict)
    return EXIT_INTERRUPTED if interrupts.seen else status


def report(options: Namespace) -> int:
    folder = RunFolder(Path(options.folder).resolve())
    folder.require_idle()
    print(*summary(publish(folder), folder.page), sep="\n")
    return 0


def _publish(folder: RunFolder, strict: bool) -> int:
    finished = folder.gather()
    status = exit_status(finished.results, strict)
    try:
        publish(folder)
    except UsageError as error:  # the verdicts stand without the page
        print(f"gpu-conformance: {error}", file=sys.stderr)
        status = status or EXIT_INCOMPLETE
    print(*summary(finished, folder.page), sep="\n")
    return status


def _run_pytest(cases: Sequence[Case], settings: Settings, workers: int) -> None:
    print(f"Running {len(cases)} case{'s' * (len(cases) > 1)} against {settings.target.name}", flush=True)
    # The user's own pytest settings and plugins must not change a verdict.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    scenarios = conformance.scenarios.__path__[0]
    arguments = [
        scenarios,
        *(f"--config-file={os.devnull}", f"--rootdir={scenarios}", "--noconftest", "--assert=plain"),
        *(part for name in (*_PLUGINS, "no:terminal", "no:cacheprovider") for part in ("-p", name)),
        # Even one worker is a process of its own, so that its death leaves someone to write the report.
        *(f"--numprocesses={workers}", "--dist=loadgroup"),
        *(*settings.flags, f"--out={settings.out}", "--prepared"),
    ]
    pytest.main(arguments, plugins=[_Progress(len(cases))])


class _Interrupts:
    """Makes a CI's SIGTERM end the run as Ctrl-C does. Only the first signal counts, so the report gets written."""

    def __init__(self) -> None:
        self.seen = False
        for ending in _ENDINGS:
            if signal.getsignal(ending) is not signal.SIG_IGN or ending != signal.SIGHUP:  # respect nohup
                signal.signal(ending, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if not self.seen:
            self.seen = True
            raise KeyboardInterrupt


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, saved in report.user_properties:
            if name == "gpu-conformance" and isinstance(saved, dict):
                self._done += 1
                print(f"[{self._done:>2}/{self._total}] {verdict_line(Result.parse(saved))}", flush=True)

    def pytest_runtest_logstart(self, location: tuple[str, int | None, str]) -> None:
        print(f"        started        {location[2]}", flush=True)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext, file=sys.stderr)
