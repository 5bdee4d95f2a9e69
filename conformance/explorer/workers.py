"""The processes that do a campaign's work, each with a cluster of its own."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any, TypeVar

from conformance.errors import Inconclusive
from conformance.explorer.chart import explore_chart
from conformance.explorer.lab import Lab
from conformance.explorer.saving import Saver
from conformance.explorer.search import Harvest, Search
from conformance.explorer.states import TrialStates
from conformance.explorer.strategies.part import Part
from conformance.explorer.survey import Survey, survey
from conformance.explorer.tasks import CHART, GENERATORS, VARIANTS, Task
from conformance.explorer.trials import Finding, Stage
from conformance.explorer.verification import Verified, confirm, failed_install, is_about_the_install, shrink
from conformance.reporting.run_folder import RunFolder
from conformance.runner.own_environment import OwnEnvironment
from conformance.targets.profile import profile_of

T = TypeVar("T")


@dataclass(frozen=True)
class Done:
    harvest: Harvest
    started: float
    seconds: float
    problem: str = ""  # why not all was tried
    survey: Survey | None = None


@dataclass
class Worker:
    simulated: OwnEnvironment
    real: OwnEnvironment | None
    saver: Saver
    known: set[str] = field(default_factory=set)
    _lab: Lab | None = None

    def survey(self, stage: Stage) -> Done:
        lab, started, harvest = self._lab_for(self.simulated), time.time(), Harvest()
        try:
            found, harvest = survey(lab, stage, self.known, self.saver.save_candidate)
            return Done(harvest, started, time.time() - started, survey=found)
        except Inconclusive as error:
            lab.close()
            if finding := failed_install(lab, stage, error):
                harvest.add(finding)
                self.saver.save_candidate(finding)
            return Done(harvest, started, time.time() - started, str(error))

    def search(self, task: Task, found: Survey, seed: str, known: Iterable[str]) -> Done:
        lab, started, harvest, problem = self._lab_for(self.simulated), time.time(), Harvest(), ""
        lab.noise = found.noise
        self.known |= set(known)
        try:
            if task.generator == CHART:
                self._explore_chart(task.stage, harvest)
            else:
                generator = GENERATORS[task.generator]
                states = TrialStates(RunFolder(self.simulated.settings.out).evidence(task.id), task.stage, found)
                save_states = states.save if generator.is_repeatable else lambda _: None
                search = Search(lab, task.stage, self.known, self.saver.save_candidate, save_states)
                harvest = search.harvest
                generator.explore(search, Part(found, task.number, generator.parts, seed))
                search.close()
        except Exception as error:  # one part that breaks must not cost the others, nor its own findings
            problem = (
                str(error) if isinstance(error, Inconclusive) else f"The suite broke: {traceback.format_exc(limit=-3)}"
            )
            lab.close()
            is_unsurveyed = task.generator == VARIANTS and isinstance(error, Inconclusive)
            if is_unsurveyed and (finding := failed_install(lab, task.stage, error)):
                harvest.add(finding)
        return Done(harvest, started, time.time() - started, problem)

    def shrink(self, findings: Sequence[Finding], noise: Sequence[str]) -> list[Verified | None]:
        lab = self._lab_for(self.simulated)
        lab.noise = noise
        return [
            Verified(one, "unconfirmed") if is_about_the_install(one) else self._shrink(lab, one) for one in findings
        ]

    def confirm(self, groups: Sequence[Sequence[Verified]], noise: Sequence[str]) -> None:
        assert self.real
        lab = self._lab_for(self.real)
        lab.noise = noise
        for alike in groups:
            for verified in confirm(lab, alike):
                self.saver.save(verified)
                print(f"        {verified.standing} {verified.finding.id}", flush=True)

    def _shrink(self, lab: Lab, finding: Finding) -> Verified | None:
        try:
            return shrink(lab, finding)
        except Inconclusive as error:
            return Verified(finding, "unconfirmed", f"It could not be played again: {error}")

    def _explore_chart(self, stage: Stage, harvest: Harvest) -> None:
        environment, target = self.simulated, self.simulated.target
        profile = profile_of(target.is_dra_chart)
        cluster = environment.provider.start(environment.shape(environment.resolved(stage.setup)), [])
        try:
            report = explore_chart(target, profile, cluster.api, lambda _: None)
        finally:
            cluster.stop()
        harvest.coverage += report.coverage
        for found in (found for found in report.findings if not profile.why_meant(found.offence.name)):
            harvest.add(Finding(found.offence, stage, renders=found.renders))

    def _lab_for(self, environment: OwnEnvironment) -> Lab:
        if self._lab is None or self._lab.environment is not environment:
            if self._lab:
                self._lab.close()
            self._lab = Lab(environment)
        return self._lab


@dataclass
class Pool:
    """Each process gets a copy of the worker. Its cluster ends with it, in whatever way that ends."""

    worker: Worker
    size: int
    _executor: ProcessPoolExecutor | None = None

    def each_done(self, method: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, T]]:
        """Call a method of `Worker` with each of the arguments. Yield the first argument with each result."""
        executor = self._executor = self._executor or ProcessPoolExecutor(
            self.size, multiprocessing.get_context("spawn"), _become, (self.worker,)
        )
        futures = {executor.submit(_call, method.__name__, *arguments): arguments[0] for arguments in calls}
        for future in as_completed(futures):
            yield futures[future], future.result()

    def close(self) -> None:
        """The next call starts new processes. Only one pool may have some at a time."""
        if self._executor:
            for process in multiprocessing.active_children():
                process.kill()
            self._executor.shutdown(cancel_futures=True)
            self._executor = None


_worker: list[Worker] = []


def _become(worker: Worker) -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which writes the report
    threading.Thread(target=exit_with_parent, daemon=True).start()
    _worker.append(worker)


def _call(method: str, *arguments: object) -> Any:
    return getattr(_worker[0], method)(*arguments)
