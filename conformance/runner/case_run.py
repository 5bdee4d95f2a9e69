"""One case, from its start to its saved results. Whoever drives it calls the scenario in between."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from conformance.clusters.cluster import MAX_NODES
from conformance.errors import Inconclusive, Violation
from conformance.failing_steps import step_name
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import Case
from conformance.runner.environment import Environment, pending_results
from conformance.runner.evidence import Evidence
from conformance.runner.further_results import judge_invariants, result_of_part
from conformance.runner.resting_states import RestingStates
from conformance.runner.testbeds import Testbed
from conformance.runner.verdicts import failing_step, missing_evidence, verdict_of
from conformance.targets.installed.installation import Installation


class CaseRun:
    def __init__(self, case: Case, environment: Environment) -> None:
        """From now on the report says that it was cut off, until it has a verdict."""
        settings = environment.settings
        self.case, self.mask = case, settings.redactor.text
        self._environment, self._folder = environment, RunFolder(settings.out)
        self._earlier_start = self._folder.started_at(case.id)
        cut_off = "Cut off before its verdict: the run was interrupted or its worker died."
        started = self._earlier_start or round(time.time(), 3)
        self._started = replace(pending_results([case], settings)[0], message=cut_off, started=started)
        self._started = replace(self._started, judged_on=environment.provider_name)
        self._folder.save(self._started)
        self._evidence = Evidence(self._folder.evidence(case.id), settings.redactor)
        self._testbed: Testbed | None = None
        self._states: RestingStates | None = None
        self._has_passed = False

    def require_runnable(self) -> None:
        if self._earlier_start:  # a second try could hide what killed the first
            raise Inconclusive("Cut off before its verdict: its worker died.")
        self._environment.require_applicable(self.case)

    @contextmanager
    def installation(self, testbed: Testbed) -> Iterator[Installation]:
        self._testbed = testbed
        with testbed.installation(self.case, self._evidence) as operator:
            operator.timeline.has_evidence = False  # that the target was installed is none for the scenario
            if states := self._states_of(operator):
                operator.timeline.at_each_rest = states.save
            yield operator
            if states and self.case.judges_install and self._has_passed:
                states.save_the_install()

    def _states_of(self, operator: Installation | None) -> RestingStates | None:
        if operator and not self._states and operator.cluster.is_own and operator.cluster.shape.machines <= MAX_NODES:
            self._states = RestingStates(self.case.id, operator, self._folder.evidence(self.case.id))
        return self._states

    def conclude(self, error: BaseException | None, scenario: object = None, in_set_up: bool = False) -> Result:
        """Save the verdict on how the scenario ended, while its installation is still there for evidence."""
        operator = self._evidence.operator
        if error is None and not self.case.experiment:  # an experiment's journal is its evidence
            error = missing_evidence(operator.timeline if operator else None, scenario)
        verdict, message = verdict_of(error, in_set_up)
        self._has_passed = verdict == "passed"
        steps = [failing_step(error, self.mask)] if error and verdict == "failed" else []
        seconds = round(time.time() - self._started.started, 1)
        result = replace(self._started, verdict=verdict, message=self.mask(message), seconds=seconds, steps=steps)
        if verdict in ("skipped", "not-applicable") and operator is None:
            result = replace(result, judged_on="")
        elif verdict == "passed" and not self._environment.capabilities.issuperset(self.case.prefers):
            result = replace(result, message="The kubelets were simulated, so this does not show that operands run.")
        if isinstance(error, Violation):  # before the verdict, which a known part alone could excuse
            parts = [result_of_part(result, name, self.mask(seen)) for name, seen in error.parts.items()]
            self._folder.save_further(result.id, "parts", parts)
        result = replace(result, measurements=dict(operator.timeline.measurements) if operator else {})
        if operator and (remarks := operator.timeline.remarks):
            result = replace(result, message="\n".join(filter(None, [result.message, *map(self.mask, remarks)])))
        self._folder.save(result)
        if verdict in ("failed", "inconclusive"):
            self._evidence.collect()
            if (in_set_up or self.case.judges_install) and (states := self._states_of(operator)):
                states.save_if_restless()
            if self._environment.keeps_failure and operator and self._testbed:
                self._testbed.keep()
        if verdict == "inconclusive":
            logs = operator.cluster.own_logs() if operator else {}
            self._evidence.save_cluster_logs(logs | (error.logs if isinstance(error, Inconclusive) else {}))
        return result

    def finish(self) -> None:
        """Once the record is whole, the invariants judge it as it was, so that masking hides no offence."""
        operator = self._evidence.operator
        masked = [
            replace(result, message=self.mask(result.message), steps=[step_name(self.mask(s)) for s in result.steps])
            for result in (judge_invariants(operator.timeline.entries, self._started) if operator else [])
        ]
        self._folder.save_further(self.case.id, "invariants", masked)
