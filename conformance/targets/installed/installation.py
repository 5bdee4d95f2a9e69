"""A target on a cluster, as one scenario sees it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial, reduce
from operator import and_, attrgetter, or_
from typing import Any, NoReturn

from conformance.clusters.cluster import Cluster
from conformance.clusters.pool_members import gpus_of
from conformance.errors import Inconclusive, MissingCapability, Violation
from conformance.gpus.sharing import GPU
from conformance.kube.api import CONFIG_MAP, DAEMON_SET, NODE, POD, SECRET, Object
from conformance.kube.objects import container_statuses, describe_container, name_of
from conformance.targets.installed.helm import install_chart, missing_hook_programs, uninstall_chart, upgrade_chart
from conformance.targets.installed.obstacles import InstallationObstacles
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.prerequisites import apply_objects, prepare_cluster
from conformance.targets.installed.releases import older_image_values
from conformance.targets.installed.resources import A_DRIVER_IS_REFUSED, Resource, resources_in
from conformance.targets.installed.rollouts import ALL_PODS_ARE_READY, DEPLOYMENTS_ARE_CURRENT, activity, all_pods_stay
from conformance.targets.installed.third_party_kinds import OF_PROMETHEUS, define_kinds
from conformance.targets.nvidia.allocatable import nodes_offer
from conformance.targets.nvidia.compute_domains import ComputeDomain
from conformance.targets.nvidia.controller import OperatorController
from conformance.targets.nvidia.dcgm import Exporter, Hostengine
from conformance.targets.nvidia.dra import GpuCluster
from conformance.targets.nvidia.dra_operands import Controller, Plugins
from conformance.targets.nvidia.driver import DRIVER_LABELS, NvidiaDriver
from conformance.targets.nvidia.due import devices_are_offered, operands_are_placed
from conformance.targets.nvidia.expectations import NodeExpectation, reads_config_maps
from conformance.targets.nvidia.fleet import Fleet, Habit
from conformance.targets.nvidia.nodes import nodes_report, offer_images_as
from conformance.targets.nvidia.operand_table import OPERAND_TABLE
from conformance.targets.nvidia.operator_pods import controller_pods
from conformance.targets.nvidia.upgrades import DriverUpgrade, nodes_have_a_stage
from conformance.targets.nvidia.workloads import Workload
from conformance.targets.setup_values import values_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.site_values import suspects
from conformance.targets.target import OLDER_TAG, OPERATOR, TAG, Target
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

OPERANDS: dict[str, Callable[["Installation"], Operand]] = {
    "controller": attrgetter("controller"),
    "driver": attrgetter("driver.operand"),
    "device-plugin": attrgetter("device_plugin"),
    "dra-plugins": attrgetter("dra.plugins"),
    "dra-controller": attrgetter("dra_controller"),
    "hostengine": attrgetter("hostengine"),
    "exporter": attrgetter("exporter"),
}


def _from_the_table(name: str, operator: "Installation") -> Operand:
    row = OPERAND_TABLE[name]
    return Operand(row.title, dict(row.labels), operator.cluster, operator.timeline)


OPERANDS |= {name: partial(_from_the_table, name) for name in OPERAND_TABLE if name not in OPERANDS}
_CRASH_LOOP = 3
_NAMED_VALUES = 12


def _has_no_other_cluster(_: Setup) -> NoReturn:
    raise MissingCapability("This needs a second cluster; use --provider kind or embedded.")


class Installation:
    def __init__(self, setup: Setup, cluster: Cluster, timeline: Timeline, target: Target | None = None) -> None:
        self.setup, self.cluster, self.timeline = setup, cluster, timeline
        self._target = target
        self.fetch_target: Callable[[], Target] | None = None  # if it was made without one
        self.install_afresh: Callable[[Setup], AbstractContextManager[Installation]] = _has_no_other_cluster
        self.disturbable_nodes: Sequence[str] = cluster.nodes
        suffix = "-dra" if setup.uses_dra else ""
        driver = Operand("the driver", DRIVER_LABELS, cluster, timeline)
        self.driver = NvidiaDriver(driver)
        self.dra = GpuCluster(Plugins(cluster, timeline))
        self.dra_controller = Controller(cluster, timeline)
        self.controller = OperatorController(cluster, timeline) if setup.has_operator else self.dra_controller
        self.device_plugin = Operand("the device plugin", {"app": "nvidia-device-plugin-daemonset"}, cluster, timeline)
        self.hostengine = Hostengine("the hostengine", {"app": f"nvidia-dcgm{suffix}"}, cluster, timeline)
        self.exporter = Exporter("the exporter", {"app": f"nvidia-dcgm-exporter{suffix}"}, cluster, timeline)
        self.resources = [Resource(feature, cluster, timeline) for feature in setup.features]
        timeline.obstacles = InstallationObstacles(cluster, timeline, setup, target)
        if cluster.is_own:
            self._explain_absences()

    @property
    def target(self) -> Target:
        if self._target is None:
            if self.fetch_target is None:
                raise MissingCapability("This needs the target's chart; use --provider kind or embedded.")
            self._target = self.fetch_target()
        return self._target

    def operand(self, name: str) -> Operand:
        if name not in OPERANDS:
            raise ValueError(f"there is no operand {name!r}; use one of {', '.join(OPERANDS)}")
        return OPERANDS[name](self)

    def resource(self, kind: str, name: str = "") -> Resource:
        """The resource of that kind that the chart makes, or the one with that name."""
        installed = {resource.kind.name: resource for resource in self.resources}
        if kind not in installed:
            raise ValueError(f"no {kind} is installed; choose another setup")
        return Resource(installed[kind].feature, self.cluster, self.timeline, name) if name else installed[kind]

    @contextmanager
    def coming_up(self) -> Iterator[None]:
        """For waits until a new installation works. The user's values may ask for more than the mocks imitate."""
        crash_loops = self.operator_crash_loops
        try:
            yield
        except Violation as violation:
            doubtful = suspects(self.target, self.setup)
            if not doubtful or (self.setup.has_operator and crash_loops.look(self.timeline.state).holds):
                raise
            named = ", ".join(doubtful[:_NAMED_VALUES]) + " and more" * bool(doubtful[_NAMED_VALUES:])
            doubt = f"The mocks may lack what your settings need ({named}); run without them to judge the target."
            raise Inconclusive(f"{doubt}\n{violation}") from violation

    def install(self) -> None:
        target = self.target
        older, setup = target.older if self.setup.is_older else None, self.setup
        with self.timeline.step(f"Install the {'older ' if older else ''}chart of {target.name}"):
            if images := target.driver_images_for(self.setup.pools):
                self.cluster.load_images(images)
            prepare_cluster(self.cluster, self.setup, target)
            if older and setup.variant == "older-release":
                self.offer_images_as(
                    lambda name: name if f"/{OPERATOR}:" in name else name.replace(f":{TAG}", f":{OLDER_TAG}")
                )
                setup = setup.with_values(older_image_values(older, target))
            objects = target.objects_for(self.setup)
            of_the_chart = [found for found in objects if found["kind"] in target.schemas]
            apply_objects(self.cluster.api, [found for found in objects if found not in of_the_chart])
            try:
                install_chart(older or target, setup, self.cluster)
            except Violation as error:
                if older:
                    raise Inconclusive(f"The chart in --upgrade-from is at fault.\n{error}") from error
                raise
            apply_objects(self.cluster.api, of_the_chart)
            named = [
                feature.kind for feature in Feature if any(feature.kind.name == found["kind"] for found in objects)
            ]
            self.timeline.watch([*(resource.kind for resource in self.resources), *named])

    def upgrade(self, values: Mapping[str, Any] = {}) -> None:
        """To the target's chart, with these values on top of the setup's."""
        with self.timeline.step(f"Upgrade the release{' with other ' + ', '.join(values) if values else ''}"):
            self.timeline.note("input")
            upgrade_chart(self.target, self.setup.with_values(dict(values)), self.cluster)
            self.timeline.catch_up()

    def uninstall(self, keeps_history: bool = False) -> None:
        if missing := missing_hook_programs(self.target, self.setup):
            raise MissingCapability(f"The chart's hooks run {' and '.join(missing)}; put it in --binaries.")
        with self.timeline.step("Uninstall the chart"):
            self.timeline.note("input")
            deadlines = self.timeline.deadlines
            uninstall_chart(self.cluster, deadlines.retry + deadlines.reaction, keeps_history)

    @property
    def is_working(self) -> Check:
        """`ready` alone can be vacuous, so this also asks for running operands and for the GPUs they offer."""
        if not self.setup.has_operator:
            working = self.dra.plugins.is_running & self.dra_controller.is_running & self.offers_all_gpus
            return working.named("the DRA driver's controller and plugins run, and offer every GPU")
        values = values_of(self.setup)
        has_exporter = bool(values["dcgmExporter"]["enabled"])
        if self._follows_a_policy:
            running, exports = [operands_are_placed(self.cluster)], self.exporter.exports_its_gpus
        else:
            operands = [self.dra.plugins if self.setup.uses_dra else self.device_plugin]
            operands += [self.driver.operand] * bool(values["driver"]["enabled"])
            operands += [self.exporter] * has_exporter + [self.hostengine] * self.setup.hostengine
            running, exports = [operand.is_running for operand in operands], self.exporter.exports_all_gpus
        ready = [resource.is_ready for resource in self.resources]
        checks = [*ready, *running, ALL_PODS_ARE_READY, self.offers_all_gpus, *[exports] * has_exporter]
        resources = " and ".join(resource.kind.name for resource in self.resources)
        return reduce(and_, checks).named(f"{resources} ready, with running operands that offer and export every GPU")

    @property
    def operator_crash_loops(self) -> Check:
        """The controller restarts several times, counting from now."""

        def statuses(state: State) -> dict[tuple[str, str], Object]:
            pods = controller_pods(state) if self.setup.has_operator else state.ours(POD)
            return {(name_of(pod), status["name"]): status for pod in pods for status in container_statuses(pod)}

        before = {key: status["restartCount"] for key, status in statuses(self.timeline.state).items()}

        def look(state: State) -> Finding:
            now = statuses(state).items()
            looping = [status for key, status in now if status["restartCount"] - before.get(key, 0) >= _CRASH_LOOP]
            return Finding(bool(looping), f"the target keeps crashing: {''.join(map(describe_container, looping))}")

        return Check("the target keeps crashing", look)

    @property
    def has_a_workload_refused(self) -> Check:
        refusals = [resource.reports_error(mentioning="selector") for resource in self.resources]
        return reduce(or_, refusals, Check("", lambda _: Finding(False, "")))

    @property
    def toolkit_is_marked_ready(self) -> Check:
        return nodes_report(self.cluster, "the toolkit-ready file is still there", toolkit_ready=True)

    @property
    def has_rolled_out(self) -> Check:
        return DEPLOYMENTS_ARE_CURRENT

    @property
    def has_upgrade_labels(self) -> Check:
        return nodes_have_a_stage(self.cluster)

    @property
    def refuses_a_driver(self) -> Check:
        return A_DRIVER_IS_REFUSED

    def keeps_its_pods(self) -> Check:
        return all_pods_stay(self.timeline.state)

    def activity(self, state: State) -> Mapping[str, object]:
        """What the controllers write and which containers run, for waits until that stops changing."""
        return activity(state)

    def offer_images_as(self, renamed: Callable[[str], str]) -> None:
        offer_images_as(self.cluster, renamed)

    def define_monitoring_kinds(self) -> None:
        define_kinds(self.cluster.api, OF_PROMETHEUS)

    def driver_upgrade(self, fleet: Fleet) -> DriverUpgrade:
        return DriverUpgrade(self.resources, fleet)

    def workload(self, node: int = 0, resource: str = "") -> Workload:
        """By default it asks for the first resource that the node is due."""
        resource = resource or min(self._due_resources(node), default=GPU)
        return Workload(self.cluster, self.timeline, self.setup.uses_dra, self.cluster.nodes[node], resource)

    @property
    def has_gpus_for_pods(self) -> bool:
        """It has not if the plugin is switched off."""
        return bool(self._due_resources(0))

    def _due_resources(self, node: int) -> Collection[str]:
        state = self.timeline.state
        found = state.find(NODE, "", self.cluster.nodes[node]) if self._follows_a_policy else None
        offer = NodeExpectation(self.cluster, state, found).offer if found else None
        return [GPU] if offer is None else offer

    @property
    def _follows_a_policy(self) -> bool:
        """Whether what the nodes are due can be worked out."""
        return self.cluster.is_own and not self.setup.uses_dra

    def fleet(self, habit: Habit = "plain") -> Fleet:
        return Fleet(self.cluster, self.timeline, self.setup.uses_dra, habit, min(self._due_resources(0), default=GPU))

    def compute_domain(self) -> ComputeDomain:
        return ComputeDomain(self.cluster, self.timeline)

    def _explain_absences(self) -> None:
        """A scenario that asks about what its setup does not install has a slip, and the target is not to blame."""
        setup = self.setup
        for resource, feature, needed in (
            (self.driver, Feature.NVIDIA_DRIVER, "NVIDIA_DRIVER"),
            (self.dra, Feature.GPU_CLUSTER, "GPU_CLUSTER"),
        ):
            if feature not in setup.features:
                resource.absence = f"The scenario's setup has no {feature.kind.name}; give it setup={needed}."
        for operand, block, is_installed, remedy in (
            (self.driver.operand, "driver", setup.has_operator and not setup.host_driver, "the operator's driver"),
            (self.hostengine, "dcgm", setup.hostengine, "hostengine=True"),
            (self.exporter, "dcgmExporter", setup.has_operator and not setup.lean, "the exporter"),
            (self.device_plugin, "devicePlugin", not setup.uses_dra, "the device plugin on"),
            (self.dra.plugins, "", setup.uses_dra, "DRA"),
            (self.dra_controller, "", setup.uses_dra, "DRA"),
        ):
            if not is_installed or values_of(setup).get(block, {}).get("enabled") is False:
                operand.absence = partial(self._absence, operand, block, remedy)

    def _absence(self, operand: Operand, block: str, remedy: str, state: State) -> str:
        """Why the operand cannot be expected, or nothing if the scenario has switched it on itself."""
        if any((resource["spec"].get(block) or {}).get("enabled") for resource in resources_in(state)):
            return ""
        return f"The scenario's setup does not install {operand.title}; give it a setup with {remedy}."

    def inputs(self, state: State) -> dict[str, object]:
        """What users have asked of the operator. A scenario that leaves this changed cannot share its installation."""
        specs = {resource.kind.name: resource.spec(state) for resource in self.resources}
        return specs | {"secrets": list(map(name_of, state.ours(SECRET)))}

    def templates(self, state: State) -> dict[str, object]:
        """The pod template of each of the target's DaemonSets."""
        return {name_of(daemon_set): daemon_set["spec"]["template"] for daemon_set in state.ours(DAEMON_SET)}

    @property
    def offers_all_gpus(self) -> Check:
        if self._follows_a_policy:
            if self._target and (self.setup.objects != "[]" or reads_config_maps(self._target.values_for(self.setup))):
                self.timeline.watch([CONFIG_MAP])
            return devices_are_offered(self.cluster)
        return nodes_offer(partial(gpus_of, self.cluster), self.setup.uses_dra).named("every GPU is offered")
