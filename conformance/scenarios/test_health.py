from functools import partial

from conformance.clusters.existing import expectations_of
from conformance.errors import NotApplicable
from conformance.fixtures import Installation, Timeline, scenario
from conformance.invariants.collisions import PORTS_ARE_DISTINCT
from conformance.oracles.nvidia.exports import exporting_nodes, exports_every_gpu
from conformance.oracles.nvidia.health import OPERATOR_IS_ON, is_healthy, lasting_pods, require_countable, served_nodes
from conformance.oracles.selectors import SELECTORS_ARE_DISJOINT, WORKLOADS_RUN
from conformance.targets.installed.rollouts import all_pods_stay

reading = partial(scenario, profiles=["health", "deployment"], existing="reads")


@reading("health-ready")
def test_installation_is_healthy(operator: Installation, timeline: Timeline) -> None:
    """Every resource and pod MUST be ready and stay so, with every GPU node schedulable and offering its GPUs."""
    expected = expectations_of(operator.cluster)
    healthy = is_healthy(expected) & OPERATOR_IS_ON
    timeline.eventually(healthy)
    timeline.consistently(healthy & all_pods_stay(timeline.state, lasting_pods), timeline.deadlines.reaction)
    require_countable(timeline.state, expected)


@reading("health-selectors")
def test_selectors_are_disjoint(timeline: Timeline) -> None:
    """A workload's selector MUST NOT match another's pods."""
    timeline.given(WORKLOADS_RUN)
    timeline.holds_now(SELECTORS_ARE_DISJOINT)


@reading("health-ports")
def test_ports_are_distinct(timeline: Timeline) -> None:
    """Two listeners MUST NOT share a port of a pod or a node."""
    timeline.given(WORKLOADS_RUN)
    timeline.holds_now(PORTS_ARE_DISTINCT)


@reading("health-metrics")
def test_every_gpu_is_exported(operator: Installation, timeline: Timeline) -> None:
    """The DCGM exporter MUST have DCGM_FI_* series for every GPU."""
    if not operator.exporter.daemon_sets(timeline.state):
        raise NotApplicable("No DCGM exporter is installed.")
    if served_nodes(timeline.state) and not exporting_nodes(operator.exporter, timeline.state):
        raise NotApplicable("The DCGM exporter is meant for none of the GPU nodes.")
    timeline.eventually(exports_every_gpu(operator.exporter))
