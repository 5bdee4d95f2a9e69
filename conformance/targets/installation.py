"""A target on a cluster, as one scenario sees it."""

from functools import reduce
from operator import and_, or_

from conformance.clusters.api import DAEMON_SET, DEPLOYMENT, NODE, POD, SECRET
from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive, Violation
from conformance.targets.compute_domains import ComputeDomain
from conformance.targets.dcgm import Exporter, Hostengine
from conformance.targets.dra import GpuCluster
from conformance.targets.dra_operands import Controller, Plugins
from conformance.targets.driver import NvidiaDriver
from conformance.targets.helm import install_chart, upgrade_chart
from conformance.targets.nodes import nodes_report
from conformance.targets.operand import Operand
from conformance.targets.pod_status import (
    container_statuses,
    controller_pods,
    describe_container,
    is_current,
    name_of,
    pod_problem,
    rollout_problem,
)
from conformance.targets.prerequisites import prepare_cluster
from conformance.targets.resources import Resource
from conformance.targets.setups import NAMESPACE, Setup
from conformance.targets.target import Target
from conformance.targets.workloads import Workload
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_CRASH_LOOP = 3


class Installation:
    def __init__(self, setup: Setup, cluster: Cluster, timeline: Timeline) -> None:
        self.setup, self.cluster, self.timeline = setup, cluster, timeline
        self._target: Target | None = None
        suffix = "-dra" if setup.uses_dra else ""
        driver = Operand("the driver", {"app.kubernetes.io/component": "nvidia-driver"}, cluster, timeline)
        self.driver = NvidiaDriver(driver)
        self.dra = GpuCluster(Plugins(cluster, timeline))
        self.dra_controller = Controller(cluster, timeline)
        self.device_plugin = Operand("the device plugin", {"app": "nvidia-device-plugin-daemonset"}, cluster, timeline)
        self.hostengine = Hostengine("the hostengine", {"app": f"nvidia-dcgm{suffix}"}, cluster, timeline)
        self.exporter = Exporter("the exporter", {"app": f"nvidia-dcgm-exporter{suffix}"}, cluster, timeline)
        self.resources = [Resource(feature, cluster, timeline) for feature in setup.features]

    def install(self, target: Target) -> None:
        self._target, older = target, target.older if self.setup.variant == "older-chart" else None
        with self.timeline.step(f"Install the {'older ' if older else ''}chart of {target.name}"):
            prepare_cluster(self.cluster, self.setup)
            try:
                install_chart(older or target, self.setup, self.cluster)
            except Violation as error:
                if older:
                    raise Inconclusive(f"The chart in --upgrade-from is at fault.\n{error}") from error
                raise
            self.timeline.watch([resource.kind for resource in self.resources])

    def upgrade(self) -> None:
        assert self._target, "only the scenario that installed the older chart can upgrade it"
        with self.timeline.step(f"Upgrade to the chart of {self._target.name}"):
            upgrade_chart(self._target, self.setup, self.cluster)
            self.timeline.catch_up()

    @property
    def is_working(self) -> Check:
        """`ready` alone can be vacuous, so this also asks for running operands and for the GPUs they offer."""
        if not self.setup.has_operator:
            working = self.dra.plugins.is_running & self.dra_controller.is_running & self._offers_all_gpus
            return working.named("the DRA driver's controller and plugins run, and offer every GPU")
        operands = [self.driver.operand, self.dra.plugins if self.setup.uses_dra else self.device_plugin, self.exporter]
        checks = [
            *(resource.is_ready for resource in self.resources),
            *(operand.is_running for operand in [*operands, *([self.hostengine] if self.setup.hostengine else [])]),
            Check("", _all_pods_are_ready),
            self._offers_all_gpus,
            self.exporter.exports_all_gpus,
        ]
        resources = " and ".join(resource.kind.name for resource in self.resources)
        return reduce(and_, checks).named(f"{resources} ready, with running operands that offer and export every GPU")

    @property
    def operator_crash_loops(self) -> Check:
        def look(state: State) -> Finding:
            pods = controller_pods(state) if self.setup.has_operator else state.all(POD, NAMESPACE)
            looping = [each for pod in pods for each in container_statuses(pod) if each["restartCount"] >= _CRASH_LOOP]
            return Finding(bool(looping), f"the target keeps crashing: {''.join(map(describe_container, looping))}")

        return Check("the target keeps crashing", look)

    @property
    def has_a_workload_refused(self) -> Check:
        refusals = [resource.reports_error(mentioning="selector") for resource in self.resources]
        return reduce(or_, refusals, Check("", lambda _: Finding(False, "")))

    @property
    def deployments_are_current(self) -> Check:
        def look(state: State) -> Finding:
            stale = [name_of(each) for each in state.all(DEPLOYMENT, NAMESPACE) if not is_current(each)]
            return Finding(not stale, f"{', '.join(stale) or 'nothing'} is still rolling out")

        return Check("every Deployment has rolled out", look)

    @property
    def toolkit_is_marked_ready(self) -> Check:
        return nodes_report(self.cluster, "the toolkit-ready file is still there", toolkit_ready=True)

    def workload(self, gpus: int = 1) -> Workload:
        return Workload(self.cluster, self.timeline, self.setup.uses_dra, gpus)

    def compute_domain(self) -> ComputeDomain:
        return ComputeDomain(self.cluster, self.timeline)

    def wishes(self, state: State) -> dict[str, object]:
        """What users have asked of the operator. A scenario that leaves this changed cannot share its installation."""
        specs = {resource.kind.name: resource.spec(state) for resource in self.resources}
        return specs | {"secrets": list(map(name_of, state.all(SECRET, NAMESPACE)))}

    def templates(self, state: State) -> dict[str, object]:
        """What the operator has made of that."""
        return {name_of(each): each["spec"]["template"] for each in state.all(DAEMON_SET, NAMESPACE)}

    @property
    def _offers_all_gpus(self) -> Check:
        def look(state: State) -> Finding:
            offered = sum(int(node["status"]["allocatable"].get("nvidia.com/gpu", 0)) for node in state.all(NODE))
            present = self.cluster.shape.gpus_per_node * len(self.cluster.nodes)
            return Finding(offered == present, f"{offered} of {present} GPUs are offered")

        return self.dra.plugins.offer(self.cluster.shape.gpus_per_node) if self.setup.uses_dra else Check("", look)


def _all_pods_are_ready(state: State) -> Finding:
    pods = [pod for pod in state.all(POD, NAMESPACE) if pod["status"].get("phase") != "Succeeded"]
    problems = [*map(pod_problem, pods), *map(rollout_problem, state.all(DAEMON_SET, NAMESPACE))]
    return Finding(not any(problems), next(filter(None, problems), "all pods are ready"))
