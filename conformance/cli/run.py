"""`run` and `report`."""

import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from conformance.cli.catalog import select
from conformance.cli.kept import export_line
from conformance.cli.pytest_run import run_pytest
from conformance.errors import UsageError
from conformance.fixtures.kept import Kept, require_vacancy, reserve
from conformance.fixtures.options import combined, count
from conformance.fixtures.preparation import describe_run, pending_results, prepare
from conformance.fixtures.settings import Settings, layers_of
from conformance.reporting.allure_page import allure_program
from conformance.reporting.publish import publish
from conformance.reporting.results import EXIT_INCOMPLETE, EXIT_INTERRUPTED, exit_status
from conformance.reporting.run_folder import RunFolder
from conformance.reporting.terminal import summary

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MAX_WORKERS = 64


def run(parsed: Namespace) -> int:
    settings, reused = _settings(parsed)
    cases = select(settings.options.get("scenarios", []), settings.options.get("profile"))
    workers = min(count(settings.options, "workers", _MAX_WORKERS), len(cases))
    folder, interrupts, prepared = RunFolder(settings.out), _Interrupts(), None
    with ExitStack() as resources:
        with interrupts.allowed():
            prepared = resources.enter_context(prepare(settings, reused))
            allure_program()
        folder.begin(*describe_run(settings, prepared))
        folder.expect(pending_results(cases, settings))
        if prepared and not interrupts.seen:
            with interrupts.allowed():
                run_pytest(replace(prepared, selected=cases, keeps_failure=parsed.keep), workers)
    status = _publish(folder, settings.options.get("strict", False))
    if (parsed.keep or parsed.reuse) and Kept.load():
        print(f"The cluster is kept until `gpu-conformance down`: {export_line()}")
    return EXIT_INTERRUPTED if interrupts.seen else status


def report(parsed: Namespace) -> int:
    folder = RunFolder(Path(parsed.folder).resolve())
    folder.require_idle()
    print(*summary(publish(folder), folder.page), sep="\n")
    return 0


def _settings(parsed: Namespace) -> tuple[Settings, Kept | None]:
    layers = layers_of(parsed)
    if not (parsed.keep or parsed.reuse):
        return Settings.of(layers), None
    if layers[-1].setdefault("workers", "1") != "1":
        raise UsageError("--keep and --reuse work on one cluster; leave out -n")
    reserve()
    if not parsed.reuse:
        require_vacancy()
        return Settings.of(layers), None
    kept = Kept.running()
    if combined(layers).get("provider", "auto") not in ("auto", kept.handle["provider"]):
        raise UsageError(f"the kept cluster is {kept.handle['provider']}; run `gpu-conformance down` first")
    for name in ("node-image", "kubernetes"):
        if combined(layers).get(name) not in (None, combined(kept.layers).get(name)):
            raise UsageError(f"the kept cluster has another --{name}; run `gpu-conformance down` first")
    return Settings.of([*kept.layers, *layers]), kept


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


class _Interrupts:
    """Makes a CI's SIGTERM end the run as Ctrl-C does. Only the first signal counts, and none stops the report."""

    def __init__(self) -> None:
        self.seen = self._may_raise = False
        for ending in _ENDINGS:
            if signal.getsignal(ending) is not signal.SIG_IGN or ending != signal.SIGHUP:  # respect nohup
                signal.signal(ending, self._interrupt)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._may_raise = True
        with suppress(KeyboardInterrupt):
            yield
        self._may_raise = False

    def _interrupt(self, *_: object) -> None:
        self.seen = True
        if self._may_raise:
            self._may_raise = False
            raise KeyboardInterrupt
