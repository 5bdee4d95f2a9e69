from functools import partial

from conformance.fixtures import (
    Health,
    Installation,
    NotApplicable,
    Timeline,
    scenario,
)

reading = partial(scenario, profiles=["health", "deployment"], existing="reads")


@reading("health-ready")
def test_installation_is_healthy(operator: Installation, timeline: Timeline) -> None:
    """Every resource and pod MUST be ready and stay so, with every GPU node schedulable and offering its GPUs."""
    health = Health(operator)
    healthy = health.is_good & health.operator_is_on
    timeline.eventually(healthy)
    timeline.consistently(healthy & health.keeps_its_pods(), timeline.deadlines.reaction)
    health.require_countable()


@reading("health-selectors")
def test_selectors_are_disjoint(operator: Installation, timeline: Timeline) -> None:
    """A workload's selector MUST NOT match another's pods."""
    health = Health(operator)
    timeline.given(health.has_running_workloads())
    timeline.holds_now(health.selectors_are_disjoint)


@reading("health-ports")
def test_ports_are_distinct(operator: Installation, timeline: Timeline) -> None:
    """Two listeners MUST NOT share a port of a pod or a node."""
    health = Health(operator)
    timeline.given(health.has_running_workloads())
    timeline.holds_now(health.ports_are_distinct)


@reading("health-metrics")
def test_every_gpu_is_exported(operator: Installation, timeline: Timeline) -> None:
    """The DCGM exporter MUST have DCGM_FI_* series for every GPU."""
    health = Health(operator)
    if reason := health.why_not_exporting():
        raise NotApplicable(reason)
    timeline.eventually(health.exports_every_gpu)
