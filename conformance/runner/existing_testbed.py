"""An existing installation, checked after each disturbance to be as it was."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from conformance.clusters.existing import expectations_of
from conformance.errors import Inconclusive
from conformance.oracles.inventory import equals, inventory_of
from conformance.oracles.nvidia.health import is_healthy
from conformance.runner.cases import Case
from conformance.runner.evidence import Evidence
from conformance.runner.existing_environment import ExistingEnvironment
from conformance.runner.recorded_cluster import RecordedCluster
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.resources import keeps_specs
from conformance.timeline.checks import Check, each_of


class ExistingTestbed:
    def __init__(self, environment: ExistingEnvironment) -> None:
        self._environment = environment
        self._recorded: RecordedCluster | None = None
        self._is_damaged = False

    @contextmanager
    def installation(self, case: Case, evidence: Evidence) -> Iterator[Installation]:
        environment, disturbs = self._environment, case.existing == "disturbs" and self._environment.access.may_write
        if disturbs and self._is_damaged:
            raise Inconclusive("Not attempted: after an earlier scenario, the cluster was not seen to be as before.")
        self._recorded = self._recorded or RecordedCluster.adopting(
            environment.found.setup, environment.cluster(), environment.settings.redactor
        )
        operator = evidence.operator = self._recorded.view(environment.deadlines, evidence.timeline_file)
        operator.disturbable_nodes = environment.access.nodes
        timeline = operator.timeline
        timeline.before_failing = evidence.collect
        with closing(timeline), self._recorded.completing(timeline):
            self._recorded.latency.end_lap(timeline.state)  # unrecorded: the operator's past excuses nothing
            if not disturbs:
                yield operator
                return
            healthy = is_healthy(expectations_of(operator.cluster))
            timeline.given(healthy)
            as_before = equals(inventory_of(timeline.state), "") & each_of(
                specs=keeps_specs(timeline.state), health=healthy
            )
            self._is_damaged = True
            yield operator
            try:
                self._confirm(operator, as_before)
            except Inconclusive as error:
                timeline.note("compared", differences={}, obstacle=str(error))

    def keep(self) -> None:
        """It outlives every run."""

    def stop(self) -> None:
        if self._recorded:
            self._recorded.recorder.stop()

    def _confirm(self, operator: Installation, as_before: Check) -> None:
        timeline = operator.timeline
        with timeline.step("Check that all is as it was"):
            timeline.catch_up()
            self._is_damaged = not timeline.reaches(as_before, timeline.deadlines.install)
            timeline.note("compared", differences=dict(as_before.look(timeline.state).parts))
