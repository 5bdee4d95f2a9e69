from collections.abc import Callable
from functools import partial

from conformance.faults import CollidingPorts, DeletedObject, DriverWithoutSecret, KilledPod, ReplacedDriver
from conformance.fixtures import (
    DAEMON_SET,
    NODE,
    Feature,
    Health,
    Installation,
    MissingCapability,
    NotApplicable,
    Operand,
    Ports,
    Timeline,
    Workloads,
    await_reaction,
    scenario,
)

disturbing = partial(scenario, profiles=["deployment"], existing="disturbs")


def installed(operand: Operand) -> Operand:
    if not operand.pods(operand.timeline.state):
        raise NotApplicable(f"There is no pod of {operand.title}.")
    return operand


def require(operator: Installation, feature: Feature) -> None:
    if feature not in operator.setup.features:
        raise NotApplicable(f"No {feature.kind.name} is installed.")


def assert_recovery(operator: Installation) -> None:
    timeline, health = operator.timeline, Health(operator)
    healthy = health.is_good if health.why_not_exporting() else health.is_good & health.exports_every_gpu
    timeline.eventually(timeline.at_rest(healthy, operator.activity), timeline.deadlines.install)
    Workloads(operator).repeat_where_allowed()


@disturbing("live-driver-restart")
def test_driver_container_returns(operator: Installation) -> None:
    """After the driver's pod is replaced, the node MUST offer, export and hand out its GPUs again."""
    installed(operator.driver.operand)
    restarted = ReplacedDriver(operator, operator.disturbable_nodes)
    Health(operator).given_metrics()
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
    operand(operator).require_return(operator.disturbable_nodes)
    Health(operator).given_metrics()
    with killed:
        assert_recovery(operator)


@disturbing("live-controller-killed")
def test_killed_controller_disturbs_nothing(operator: Installation, timeline: Timeline) -> None:
    """A killed controller MUST return, and disturb no operand."""
    controller = installed(operator.controller)
    if all(node["spec"].get("unschedulable") for node in timeline.state.all(NODE)):
        raise MissingCapability("Every node is cordoned, so the controller could not return; uncordon one.")
    Health(operator).given_metrics()
    with timeline.throughout(Health(operator).keeps_its_pods()), KilledPod(controller):
        timeline.eventually(controller.is_running, timeline.deadlines.rollout)
        await_reaction(operator)
        assert_recovery(operator)


@disturbing("live-operand-deleted")
def test_deleted_operand_returns(operator: Installation, timeline: Timeline) -> None:
    """The exporter's DaemonSet, which no workload depends on, MUST return when it is deleted."""
    daemon_set = installed(operator.exporter).daemon_sets(timeline.state)[0]
    deleted = DeletedObject(operator, DAEMON_SET, daemon_set["metadata"]["name"])
    deleted.reach = operator.exporter.nodes
    operator.exporter.require_return(deleted.reach)
    Health(operator).given_metrics()
    with deleted:
        timeline.eventually(deleted.has_returned, timeline.deadlines.rollout)
        assert_recovery(operator)


@disturbing("live-missing-secret", upstream="NVIDIA/gpu-operator#3208")
def test_missing_secret_is_retried(operator: Installation, timeline: Timeline) -> None:
    """An NVIDIADriver MUST report its missing Secret, and proceed by itself once that exists."""
    require(operator, Feature.NVIDIA_DRIVER)
    with timeline.throughout(Health(operator).keeps_its_pods()), DriverWithoutSecret(operator) as fault:
        complains = fault.driver.reports_error(mentioning=f'"{fault.NAME}" not found')
        timeline.eventually(complains)
        quiet = timeline.until_quiet(operator.driver.inputs)
        fault.supply()
        # Its DaemonSet may come before its status, and is then the retry's result, not what prompted it.
        proceeds = (~complains | operator.driver.uses_secret(fault.NAME)).named("it no longer misses the Secret")
        timeline.eventually(proceeds, timeline.deadlines.retry, unprompted_since=quiet)
        timeline.eventually((~complains).named("its status says so"), timeline.deadlines.status)


@disturbing("live-port-collision", upstream="NVIDIA/gpu-operator#2979")
def test_colliding_ports_are_refused(operator: Installation, timeline: Timeline) -> None:
    """Colliding health ports MUST be refused by name, and the running DRA plugins left alone."""
    require(operator, Feature.GPU_CLUSTER)
    plugins = operator.dra.plugins
    colliding = CollidingPorts(operator.dra, Ports(52000, 52000))
    colliding.reach = plugins.nodes
    plugins.require_return(colliding.reach)
    with timeline.throughout(plugins.keeps_its_generation()), colliding:
        timeline.eventually(operator.dra.refuses(mentioning=52000))
