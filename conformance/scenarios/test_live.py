from collections.abc import Callable, Collection
from functools import partial

from conformance.clusters.existing import ExistingCluster, expectations_of
from conformance.errors import MissingCapability, NotApplicable
from conformance.faults import CollidingPorts, DeletedObject, DriverWithoutSecret, KilledPod, RestartedContainer
from conformance.fixtures import Installation, Timeline, scenario
from conformance.kube.api import DAEMON_SET, NODE
from conformance.kube.objects import name_of, node_of
from conformance.kube.placement import exclusion
from conformance.oracles.convergence import await_reaction
from conformance.oracles.nvidia.exports import exporting_nodes, exports_every_gpu
from conformance.oracles.nvidia.health import is_healthy, lasting_pods
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.rollouts import activity, all_pods_stay
from conformance.targets.nvidia.dra import Ports
from conformance.targets.setups import Feature

disturbing = partial(scenario, profiles=["deployment"], existing="disturbs")


def installed(operand: Operand) -> Operand:
    if not operand.pods(operand.timeline.state):
        raise NotApplicable(f"There is no pod of {operand.title}.")
    return operand


def require(operator: Installation, feature: Feature) -> None:
    if feature not in operator.setup.features:
        raise NotApplicable(f"No {feature.kind.name} is installed.")


def require_return(operand: Operand, nodes: Collection[str]) -> None:
    """A pod that is older than its node's taint would be gone for good."""
    state = operand.timeline.state
    hosts = {node_of(pod) for pod in operand.pods(state)} & set(nodes)
    for node in (node for node in state.all(NODE) if name_of(node) in hosts):
        reasons = [exclusion(daemon_set, node, has_pod=False) for daemon_set in operand.daemon_sets(state)]
        if reasons and all(reasons):
            raise MissingCapability(f"The pod on {name_of(node)} would not return, because {reasons[0]}.")


def is_exporting(operator: Installation) -> bool:
    state = operator.timeline.state
    return bool(operator.exporter.daemon_sets(state) and exporting_nodes(operator.exporter, state))


def given_metrics(operator: Installation) -> None:
    """Nothing is disturbed unless its recovery could be seen."""
    cluster = operator.cluster
    if isinstance(cluster, ExistingCluster) and cluster.access.may_write and is_exporting(operator):
        operator.timeline.given(exports_every_gpu(operator.exporter))


def assert_recovery(operator: Installation) -> None:
    timeline, healthy = operator.timeline, is_healthy(expectations_of(operator.cluster))
    if is_exporting(operator):
        healthy &= exports_every_gpu(operator.exporter)
    timeline.eventually(timeline.at_rest(healthy, activity), timeline.deadlines.install)


@disturbing("live-driver-restart")
def test_driver_container_returns(operator: Installation) -> None:
    """After the driver's container restarts, the node MUST offer and export its GPUs again."""
    restarted = RestartedContainer(installed(operator.driver.operand), operator.disturbable_nodes)
    given_metrics(operator)
    with restarted:
        assert_recovery(operator)


@disturbing(
    "live-operand-killed",
    cases={
        "device-plugin": {"operand": lambda operator: operator.device_plugin},
        "dra-plugins": {"operand": lambda operator: operator.dra.plugins},
        "hostengine": {"operand": lambda operator: operator.hostengine},
        "exporter": {"operand": lambda operator: operator.exporter},
    },
)
def test_killed_operand_returns(operator: Installation, operand: Callable[[Installation], Operand]) -> None:
    """After an operand's pod is killed, the node MUST offer and export its GPUs again."""
    killed = KilledPod(installed(operand(operator)), operator.disturbable_nodes)
    require_return(operand(operator), operator.disturbable_nodes)
    given_metrics(operator)
    with killed:
        assert_recovery(operator)


@disturbing("live-controller-killed")
def test_killed_controller_disturbs_nothing(operator: Installation, timeline: Timeline) -> None:
    """A killed controller MUST return, and disturb no operand."""
    controller = installed(operator.controller)
    if all(node["spec"].get("unschedulable") for node in timeline.state.all(NODE)):
        raise MissingCapability("Every node is cordoned, so the controller could not return; uncordon one.")
    given_metrics(operator)
    with timeline.throughout(all_pods_stay(timeline.state, lasting_pods)), KilledPod(controller):
        timeline.eventually(controller.is_running, timeline.deadlines.rollout)
        await_reaction(operator)
        assert_recovery(operator)


@disturbing("live-operand-deleted")
def test_deleted_operand_returns(operator: Installation, timeline: Timeline) -> None:
    """The exporter's DaemonSet, which no workload depends on, MUST return when it is deleted."""
    daemon_set = installed(operator.exporter).daemon_sets(timeline.state)[0]
    deleted = DeletedObject(operator, DAEMON_SET, name_of(daemon_set))
    deleted.reach = set(map(node_of, operator.exporter.pods(timeline.state)))
    require_return(operator.exporter, deleted.reach)
    given_metrics(operator)
    with deleted:
        timeline.eventually(deleted.has_returned, timeline.deadlines.rollout)
        assert_recovery(operator)


@disturbing("live-missing-secret", upstream="NVIDIA/gpu-operator#3208")
def test_missing_secret_is_retried(operator: Installation, timeline: Timeline) -> None:
    """An NVIDIADriver MUST report its missing Secret, and proceed by itself once that exists."""
    require(operator, Feature.NVIDIA_DRIVER)
    with timeline.throughout(all_pods_stay(timeline.state, lasting_pods)), DriverWithoutSecret(operator) as fault:
        complains = fault.driver.reports_error(mentioning=f'"{fault.NAME}" not found')
        timeline.eventually(complains)
        quiet = timeline.until_quiet(operator.driver.inputs)
        fault.supply()
        timeline.eventually(
            (~complains).named("it no longer misses the Secret"), timeline.deadlines.retry, unprompted_since=quiet
        )


@disturbing("live-port-collision", upstream="NVIDIA/gpu-operator#2979")
def test_colliding_ports_are_refused(operator: Installation, timeline: Timeline) -> None:
    """Colliding health ports MUST be refused by name, and the running DRA plugins left alone."""
    require(operator, Feature.GPU_CLUSTER)
    plugins = operator.dra.plugins
    colliding = CollidingPorts(operator.dra, Ports(52000, 52000))
    colliding.reach = set(map(node_of, plugins.pods(timeline.state)))
    require_return(plugins, colliding.reach)
    with timeline.throughout(plugins.keeps_its_generation()), colliding:
        timeline.eventually(operator.dra.refuses(mentioning=52000))
