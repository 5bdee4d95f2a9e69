"""A target on a cluster, as one scenario sees it."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any

from conformance.clusters.api import DAEMON_SET, POD, SECRET, Object
from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive, LacksMeans, Violation
from conformance.targets.compute_domains import ComputeDomain
from conformance.targets.controller import OperatorController
from conformance.targets.dcgm import Exporter, Hostengine
from conformance.targets.dra import GpuCluster
from conformance.targets.dra_operands import Controller, Plugins
from conformance.targets.driver import DRIVER_LABELS, NvidiaDriver
from conformance.targets.fleet import Fleet
from conformance.targets.helm import install_chart, missing_hook_programs, uninstall_chart, upgrade_chart
from conformance.targets.nodes import gpu_nodes, nodes_report
from conformance.targets.operand import Operand
from conformance.targets.pod_status import (
    container_statuses,
    controller_pods,
    describe_container,
    name_of,
)
from conformance.targets.prerequisites import prepare_cluster
from conformance.targets.resources import Resource
from conformance.targets.rollouts import ALL_PODS_ARE_READY
from conformance.targets.setups import Setup
from conformance.targets.target import Target
from conformance.targets.workloads import Workload
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_CRASH_LOOP = 3


class Installation:
    def __init__(self, setup: Setup, cluster: Cluster, timeline: Timeline, target: Target | None = None) -> None:
        self.setup, self.cluster, self.timeline = setup, cluster, timeline
        self._target = target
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

    @property
    def target(self) -> Target:
        assert self._target, "an experiment under plain `chaos run` has no chart at hand"
        return self._target

    def install(self) -> None:
        target = self.target
        older = target.older if self.setup.variant == "older-chart" else None
        with self.timeline.step(f"Install the {'older ' if older else ''}chart of {target.name}"):
            prepare_cluster(self.cluster, self.setup)
            try:
                install_chart(older or target, self.setup, self.cluster)
            except Violation as error:
                if older:
                    raise Inconclusive(f"The chart in --upgrade-from is at fault.\n{error}") from error
                raise
            self.timeline.watch([resource.kind for resource in self.resources])

    def upgrade(self, values: Mapping[str, Any] = {}) -> None:
        """To the target's chart, with these values on top of the setup's."""
        with self.timeline.step(f"Upgrade the release{' with other ' + ', '.join(values) if values else ''}"):
            self.timeline.note("input")
            upgrade_chart(self.target, self.setup.with_values(dict(values)), self.cluster)
            self.timeline.catch_up()

    def uninstall(self) -> None:
        if missing := missing_hook_programs(self.target, self.setup):
            raise LacksMeans(f"The chart's hooks run {' and '.join(missing)}; put it in --binaries.")
        with self.timeline.step("Uninstall the chart"):
            self.timeline.note("input")
            uninstall_chart(self.cluster, self.timeline.deadlines.retry + self.timeline.deadlines.reaction)

    @property
    def is_working(self) -> Check:
        """`ready` alone can be vacuous, so this also asks for running operands and for the GPUs they offer."""
        if not self.setup.has_operator:
            working = self.dra.plugins.is_running & self.dra_controller.is_running & self.offers_all_gpus
            return working.named("the DRA driver's controller and plugins run, and offer every GPU")
        operands = [self.driver.operand, self.dra.plugins if self.setup.uses_dra else self.device_plugin]
        operands += [self.exporter] * (not self.setup.lean) + [self.hostengine] * self.setup.hostengine
        checks = [
            *(resource.is_ready for resource in self.resources),
            *(operand.is_running for operand in operands),
            ALL_PODS_ARE_READY,
            self.offers_all_gpus,
            *([] if self.setup.lean else [self.exporter.exports_all_gpus]),
        ]
        resources = " and ".join(resource.kind.name for resource in self.resources)
        return reduce(and_, checks).named(f"{resources} ready, with running operands that offer and export every GPU")

    @property
    def operator_crash_loops(self) -> Check:
        """Restarts from before now do not count."""

        def statuses(state: State) -> dict[tuple[str, str], Object]:
            pods = controller_pods(state) if self.setup.has_operator else state.ours(POD)
            return {(name_of(pod), each["name"]): each for pod in pods for each in container_statuses(pod)}

        before = {key: each["restartCount"] for key, each in statuses(self.timeline.state).items()}

        def look(state: State) -> Finding:
            now = statuses(state).items()
            looping = [each for key, each in now if each["restartCount"] - before.get(key, 0) >= _CRASH_LOOP]
            return Finding(bool(looping), f"the target keeps crashing: {''.join(map(describe_container, looping))}")

        return Check("the target keeps crashing", look)

    @property
    def has_a_workload_refused(self) -> Check:
        refusals = [resource.reports_error(mentioning="selector") for resource in self.resources]
        return reduce(or_, refusals, Check("", lambda _: Finding(False, "")))

    @property
    def toolkit_is_marked_ready(self) -> Check:
        return nodes_report(self.cluster, "the toolkit-ready file is still there", toolkit_ready=True)

    def workload(self) -> Workload:
        return Workload(self.cluster, self.timeline, self.setup.uses_dra)

    def fleet(self) -> Fleet:
        return Fleet(self.cluster, self.timeline, self.setup.uses_dra)

    def compute_domain(self) -> ComputeDomain:
        return ComputeDomain(self.cluster, self.timeline)

    def wishes(self, state: State) -> dict[str, object]:
        """What users have asked of the operator. A scenario that leaves this changed cannot share its installation."""
        specs = {resource.kind.name: resource.spec(state) for resource in self.resources}
        return specs | {"secrets": list(map(name_of, state.ours(SECRET)))}

    def templates(self, state: State) -> dict[str, object]:
        """What the operator has made of that."""
        return {name_of(each): each["spec"]["template"] for each in state.ours(DAEMON_SET)}

    @property
    def offers_all_gpus(self) -> Check:
        def look(state: State) -> Finding:
            offered = sum(
                int(node["status"].get("allocatable", {}).get("nvidia.com/gpu", 0)) for node in gpu_nodes(state)
            )
            present = self.cluster.shape.gpus_per_node * len(gpu_nodes(state))
            return Finding(0 < offered == present, f"{offered} of {present} GPUs are offered")

        return self.dra.plugins.offer(self.cluster.shape.gpus_per_node) if self.setup.uses_dra else Check("", look)
