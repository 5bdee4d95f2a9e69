"""CI runs every scenario and every operation, or says why it cannot."""

from conformance.cli.catalog import all_cases
from conformance.faults.operations import definitions
from tests.ci_cases import (
    CANNOT,
    CLUSTER_WIDE,
    HEALTH,
    OF_THE_STACK,
    ON_EMBEDDED,
    ON_ONE_NODE,
    REHEARSALS,
    WITH_FAST,
    WORKLOADS,
)
from tests.cluster.operation_scenarios import GROUPS


def scenarios_of(cases):
    return {case.partition("/")[0] for case in cases}


def test_each_scenario_runs_or_has_a_reason():
    named = [*WITH_FAST, *OF_THE_STACK, *HEALTH, *ON_ONE_NODE, *CLUSTER_WIDE, *WORKLOADS, *REHEARSALS]
    assert set(named) <= {case.id for case in all_cases()}
    assert scenarios_of(named).isdisjoint(CANNOT)
    assert scenarios_of([*named, *ON_EMBEDDED, *CANNOT]) == {case.scenario_id for case in all_cases()}


def test_each_operation_runs():
    assert sorted(name for group in GROUPS.values() for name in group) == list(definitions())
