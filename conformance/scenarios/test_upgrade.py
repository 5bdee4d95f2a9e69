from dataclasses import replace

from conformance.fixtures import (
    CLUSTER_POLICY,
    DRA,
    Check,
    Installation,
    Timeline,
    scenario,
)
from conformance.scenarios.rows import REAL


def _is_spared(operator: Installation, runs: Check) -> Check:
    return runs | ~operator.driver.operand.keeps_its_generation() if operator.setup.has_operator else runs


@scenario(
    "chart-upgrade",
    cases={
        "cluster-policy": {"setup": replace(CLUSTER_POLICY, gpus=2, variant="older-chart")},
        "dra": {"setup": replace(DRA, gpus=2, variant="older-chart")},
    },
    profiles=["dra"],
    judges_install=True,
    requires=REAL,
)
def test_upgrade_succeeds_under_a_workload(operator: Installation, timeline: Timeline) -> None:
    """An upgrade from the chart in `--upgrade-from` MUST succeed while a GPU workload runs, and MUST spare that
    workload unless it changes the driver."""
    deadlines = timeline.deadlines
    timeline.given(operator.is_working, deadlines.install, unless=operator.operator_crash_loops)
    with operator.workload() as earlier:
        timeline.given(earlier.sees_its_gpus & earlier.is_running, deadlines.rollout)
        with timeline.throughout(_is_spared(operator, earlier.is_running)):
            operator.upgrade()
            timeline.eventually(operator.has_rolled_out, deadlines.rollout, operator.operator_crash_loops)
            timeline.reaches(~operator.is_working, deadlines.reaction)  # a new operator first waits for its lease
            timeline.eventually(operator.is_working, deadlines.install)
            with operator.workload() as later:
                timeline.eventually(later.sees_its_gpus, deadlines.rollout)
