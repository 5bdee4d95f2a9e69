"""A whole exploration: survey, search, shrink and confirm."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from conformance.config.plans import saved_steps
from conformance.explorer.coverage import Covered
from conformance.explorer.saving import Saver
from conformance.explorer.search import Harvest
from conformance.explorer.survey import Survey
from conformance.explorer.tasks import CHART, GENERATORS, VARIANTS, Task
from conformance.explorer.trials import Finding, Stage
from conformance.explorer.values import leaves
from conformance.explorer.verification import Verified
from conformance.explorer.workers import Done, Pool, Worker
from conformance.faults.operations import definitions
from conformance.oracles.effect import lacking_places, under_idle_switches, usual_places
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.runner.own_environment import OwnEnvironment
from conformance.targets.profile import profile_of
from conformance.targets.schemas import VALUES, given_fields

T = TypeVar("T")
_PARTS_IN_A_BATCH = 12
_FINDINGS_IN_A_BATCH = 2  # few, since one may take minutes while the other workers have nothing left


def pending_result(task: Task, is_self_check: bool, command: str) -> Result:
    claim = "Every input of this part of the campaign MUST be tried. What they show has results of its own."
    message = "Did not run: the run ended first."
    return Result(task.id, "required", "inconclusive", message, claim=claim, self_check=is_self_check, command=command)


@dataclass
class Campaign:
    environment: OwnEnvironment
    pool: Pool  # with simulated clusters
    saver: Saver
    pending: dict[str, Result]  # by the id of each task
    confirming: Pool | None  # with real kubelets
    say: Callable[[str], None]
    harvest: Harvest = field(default_factory=Harvest)
    _surveys: dict[str, Survey] = field(default_factory=dict)  # by the name of a setup
    _verified: dict[str, Verified | None] = field(default_factory=dict)  # by the name that the search gave

    def run(self, tasks: Sequence[Task], seed: str, until: float) -> None:
        """After the fixed campaign, the random parts get further seeds until that monotonic time."""
        tasks = list(self._possible(tasks))
        self._search(tasks, seed, is_fixed=True)
        self._compare_peers()
        self._merge_idle_blocks()
        self._verify()
        random = [task for task in tasks if task.generator != CHART and GENERATORS[task.generator].is_random]
        batches = _batches(random, lambda task: task.stage, _PARTS_IN_A_BATCH)
        for round_number in count(1) if random else ():
            for batch in batches:
                if time.monotonic() >= until:
                    return
                self._search(batch, f"{seed} {round_number}", is_fixed=False)
                self._verify()

    def coverage(self, tasks: Sequence[Task]) -> Iterator[Covered]:
        yield from self.harvest.coverage
        for kind, schema in (
            self.environment.target.schemas.items() if any(task.generator == "fields" for task in tasks) else ()
        ):
            for leaf in leaves(schema):
                yield Covered("field", ".".join((kind, *leaf.path)), "not-tried", "No part of this run edits it.")
        for name in definitions():
            yield Covered("operation", name, "not-tried", "No part of this run uses it; the scenarios do.")

    def _possible(self, tasks: Sequence[Task]) -> Iterator[Task]:
        """A setup that the target lacks, or that does not install, is not explored."""
        lacking = {task.stage.setup_name: self._lacking(task.stage) for task in tasks}
        surveyed = (task.stage for task in tasks if task.generator not in (CHART, VARIANTS))
        stages = sorted({Stage(stage.setup_name, origin=stage.origin) for stage in surveyed})
        problems = {}
        for stage, done in self.pool.each_done(
            Worker.survey, [(stage,) for stage in stages if not lacking[stage.setup_name]]
        ):
            self._gather(done.harvest)
            if done.survey:
                self._surveys[stage.setup_name] = done.survey
                self.say(f"The setup {stage.setup_name} installs.")
            else:
                problems[stage.setup_name] = done.problem
                self.say(f"The setup {stage.setup_name} does not install, so it is not explored: {done.problem}")
        folder, mask = RunFolder(self.environment.settings.out), self.environment.settings.redactor.text
        for task in tasks:
            name = task.stage.setup_name
            if task.generator == CHART or not (lacking[name] or name in problems):
                yield task
            elif lacking[name]:
                folder.save(replace(self.pending[task.id], verdict="not-applicable", message=lacking[name]))
            else:
                folder.save(replace(self.pending[task.id], message=mask(f"Not explored. {problems[name]}")))

    def _lacking(self, stage: Stage) -> str:
        target, setup = self.environment.target, stage.named_setup
        fields = [path for path, _ in given_fields(setup.own_values) if path[2:] == () and not stage.origin]
        fields += [("platform",)] * setup.is_openshift
        unknown = [
            path for path in fields if not any(target.knows((kind, *path)) for kind in (VALUES, *target.schemas))
        ]
        missing = f"The target has no {'.'.join(unknown[0])}." if unknown else ""
        return self.environment.missing_features(stage.setup) or missing

    def _search(self, tasks: Sequence[Task], seed: str, is_fixed: bool) -> None:
        known = [*self.harvest.findings]
        tasks = sorted(tasks, key=lambda task: task.generator != VARIANTS)  # one that hangs must not come last
        calls = [(task, self._surveys.get(task.stage.setup_name, Survey()), seed, known) for task in tasks]
        for number, (task, done) in enumerate(self.pool.each_done(Worker.search, calls), start=1):
            place = f"[{number:>2}/{len(tasks)}]" if is_fixed else f"[seed {seed}]"
            outcome = (
                f"cut off: {done.problem}"
                if done.problem
                else f"{done.harvest.trials} trials"
                if task.generator != CHART
                else "rendered"
            )
            self.say(f"{place} {task.id}  {done.seconds:.0f} s, {outcome}")
            self._gather(done.harvest)
            if is_fixed:
                self._conclude(task, done)

    def _conclude(self, task: Task, done: Done) -> None:
        settings = self.environment.settings
        result = replace(
            self.pending[task.id], started=round(done.started, 3), seconds=round(done.seconds, 1), judged_on="simulated"
        )
        folder = RunFolder(settings.out)
        folder.save_further(task.id, "invariants", [])  # their offences are findings
        if done.problem:
            result = replace(result, message=settings.redactor.text(done.problem))
        elif done.harvest.trials or done.harvest.coverage:
            result = replace(result, verdict="passed", message="")
        else:
            result = replace(result, verdict="not-applicable", message="The target has no such inputs.")
        folder.save(result)

    def _gather(self, harvest: Harvest) -> None:
        self.harvest.coverage += harvest.coverage
        self.harvest.reached |= harvest.reached
        for finding in harvest.findings.values():
            self._add(finding)

    def _add(self, finding: Finding) -> None:
        if finding.offence.name not in self.harvest.findings:
            self.say(f"        suspect {finding.id}")
            self.saver.save_candidate(finding)
        self.harvest.add(finding)

    def _compare_peers(self) -> None:
        reached, profile = self.harvest.reached, profile_of(self.environment.target.is_dra_chart)
        for name, usual in usual_places({name: places for name, (places, _) in reached.items()}).items():
            places, witness = reached[name]
            for offence in lacking_places(name, places, usual):
                if not profile.why_meant(offence.name):
                    self._add(replace(witness, offence=offence, peers={name: usual}))

    def _merge_idle_blocks(self) -> None:
        """A block that cannot be switched on is one finding, not one for each of its fields."""
        findings = self.harvest.findings
        for name, switch in under_idle_switches([finding.offence for finding in findings.values()]).items():
            self._verified[name] = None
            self.saver.discard(findings[name])
            inputs = (switch.subject, findings[name].offence.subject)
            self.harvest.add(replace(findings[switch.name], offence=replace(switch, inputs=inputs)))

    def _verify(self) -> None:
        new = [finding for name, finding in sorted(self.harvest.findings.items()) if name not in self._verified]
        earlier = {verified.finding.id for verified in self._verified.values() if verified}
        on_a_cluster, fresh = [finding for finding in new if finding.renders is None], dict[str, Verified]()
        for finding in (finding for finding in new if finding.renders is not None):
            self._verified[finding.offence.name] = verified = Verified(finding, "confirmed")
            self.saver.save(verified)
        if on_a_cluster:
            self.say(f"Shrinking {len(on_a_cluster)} suspects")
        batches = _batches(on_a_cluster, lambda finding: finding.stage, _FINDINGS_IN_A_BATCH)
        batches.sort(key=lambda batch: not batch[0].stage.awaits_pods)  # the slow ones first
        for batch, outcomes in self.pool.each_done(
            Worker.shrink, [(batch, self._noise(batch[0].stage)) for batch in batches]
        ):
            for finding, outcome in zip(batch, outcomes, strict=True):
                self._verified[finding.offence.name] = outcome
                if outcome and outcome.finding.id not in earlier:
                    fresh[outcome.finding.id] = _merged(outcome, fresh.get(outcome.finding.id))
                    self.saver.save(fresh[outcome.finding.id])
                if finding.id not in {*fresh, *earlier}:
                    self.saver.discard(finding)
                    self.say(
                        f"        {finding.id} " + (f"is {outcome.finding.id}" if outcome else "did not show again")
                    )
        if self.confirming and fresh:
            self._confirm(self.confirming, sorted(fresh.values(), key=lambda verified: verified.finding.id))

    def _confirm(self, pool: Pool, shrunk: Sequence[Verified]) -> None:
        self.say(f"Confirming {len(shrunk)} findings on real kubelets")
        groups = defaultdict(list)
        for verified in shrunk:
            groups[verified.finding.stage, json.dumps(saved_steps(verified.finding.steps))].append(verified)
        batches = _batches([*groups.values()], lambda alike: alike[0].finding.stage, _FINDINGS_IN_A_BATCH)
        batches.sort(key=lambda batch: not batch[0][0].finding.stage.awaits_pods)
        calls = [(batch, self._noise(batch[0][0].finding.stage)) for batch in batches]
        self.pool.close()
        list(pool.each_done(Worker.confirm, calls))  # the workers save and show each outcome
        pool.close()

    def _noise(self, stage: Stage) -> Sequence[str]:
        return self._surveys.get(stage.setup_name, Survey()).noise


def _merged(verified: Verified, other: Verified | None) -> Verified:
    """Two suspects have turned out to have one cause."""
    if other is None:
        return verified
    smaller = min(verified, other, key=lambda candidate: candidate.finding.size)
    return replace(smaller, finding=verified.finding.merged_with(other.finding))


def _batches(items: Iterable[T], stage_of: Callable[[T], Stage], size: int) -> list[list[T]]:
    """Those of one stage follow one another, so that a worker can keep its cluster."""
    by_stage = defaultdict(list)
    for item in items:
        by_stage[stage_of(item)].append(item)
    return [same[at : at + size] for _, same in sorted(by_stage.items()) for at in range(0, len(same), size)]
