"""A target on a cluster, as one scenario sees it."""

from contextlib import AbstractContextManager
from functools import reduce
from operator import and_

from conformance.clusters.api import DAEMON_SET, NODE, POD, RESOURCE_SLICE, SECRET, Kind
from conformance.clusters.cluster import Cluster
from conformance.targets.dcgm import Exporter, Hostengine
from conformance.targets.dra import GpuCluster
from conformance.targets.driver import NvidiaDriver, create_driver_secret
from conformance.targets.helm import install_chart
from conformance.targets.nodes import nodes_report
from conformance.targets.operand import Operand
from conformance.targets.pod_status import (
    container_statuses,
    controller_pods,
    describe_container,
    name_of,
    pod_problem,
    rollout_problem,
)
from conformance.targets.resources import Resource
from conformance.targets.setups import DRIVER_SECRET, NAMESPACE, Feature, Setup
from conformance.targets.target import Target
from conformance.targets.workloads import gpu_workload
from conformance.timeline.checks import Check, Finding
from conformance.timeline.recorder import Recorder
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_CRASH_LOOP = 3


class Installation:
    def __init__(self, setup: Setup, cluster: Cluster, timeline: Timeline) -> None:
        self.setup, self.cluster, self.timeline = setup, cluster, timeline
        self._uses_dra = Feature.GPU_CLUSTER in setup.features
        suffix = "-dra" if self._uses_dra else ""
        driver = Operand("the driver", {"app.kubernetes.io/component": "nvidia-driver"}, cluster, timeline)
        self.driver = NvidiaDriver(driver)
        self.dra = GpuCluster(Operand("the DRA plugin", {"app": "nvidia-dra-driver-kubelet-plugin"}, cluster, timeline))
        self.device_plugin = Operand("the device plugin", {"app": "nvidia-device-plugin-daemonset"}, cluster, timeline)
        self.hostengine = Hostengine("the hostengine", {"app": f"nvidia-dcgm{suffix}"}, cluster, timeline)
        self.exporter = Exporter("the exporter", {"app": f"nvidia-dcgm-exporter{suffix}"}, cluster, timeline)
        self.resources = [Resource(feature, cluster, timeline) for feature in setup.features]

    def install(self, target: Target, recorder: Recorder) -> None:
        with self.timeline.step(f"Install the chart of {target.name}"):
            self.cluster.api.create(Kind("Namespace", "v1", "namespaces"), "", {"metadata": {"name": NAMESPACE}})
            if self.setup.has_secret:
                create_driver_secret(self.cluster.api, DRIVER_SECRET)
            install_chart(target, self.setup, self.cluster)
            recorder.watch([resource.kind for resource in self.resources])

    @property
    def is_working(self) -> Check:
        """`ready` alone can be vacuous, so this also asks for running operands and for the GPUs they offer."""
        operands = [self.driver.operand, self.dra.plugins if self._uses_dra else self.device_plugin, self.exporter]
        checks = [
            *(resource.is_ready for resource in self.resources),
            *(operand.is_running for operand in [*operands, *([self.hostengine] if self.setup.hostengine else [])]),
            Check("", _all_pods_are_ready),
            Check("", self._offers_all_gpus),
            self.exporter.exports_all_gpus,
        ]
        resources = " and ".join(resource.kind.name for resource in self.resources)
        return reduce(and_, checks).named(f"{resources} ready, with running operands that offer and export every GPU")

    @property
    def operator_crash_loops(self) -> Check:
        def look(state: State) -> Finding:
            pods = controller_pods(state)
            looping = [each for pod in pods for each in container_statuses(pod) if each["restartCount"] >= _CRASH_LOOP]
            return Finding(bool(looping), f"the operator keeps crashing: {''.join(map(describe_container, looping))}")

        return Check("the operator keeps crashing", look)

    @property
    def toolkit_is_marked_ready(self) -> Check:
        return nodes_report(self.cluster, "the toolkit-ready file is still there", toolkit_ready=True)

    def gpu_workload(self) -> AbstractContextManager[Check]:
        return gpu_workload(self.cluster.api, self._uses_dra)

    def wishes(self, state: State) -> dict[str, object]:
        """What users have asked of the operator. A scenario that leaves this changed cannot share its installation."""
        specs = {resource.kind.name: resource.spec(state) for resource in self.resources}
        return specs | {"secrets": list(map(name_of, state.all(SECRET, NAMESPACE)))}

    def templates(self, state: State) -> dict[str, object]:
        """What the operator has made of that."""
        return {name_of(each): each["spec"]["template"] for each in state.all(DAEMON_SET, NAMESPACE)}

    def _offers_all_gpus(self, state: State) -> Finding:
        if self._uses_dra:
            slices = [each["spec"] for each in state.all(RESOURCE_SLICE) if each["spec"]["driver"] == "gpu.nvidia.com"]
            offered = sum(len(spec.get("devices") or []) for spec in slices)
        else:
            offered = sum(int(node["status"]["allocatable"].get("nvidia.com/gpu", 0)) for node in state.all(NODE))
        present = self.cluster.shape.gpus_per_node * len(self.cluster.nodes)
        return Finding(offered == present, f"{offered} of {present} GPUs are offered")


def _all_pods_are_ready(state: State) -> Finding:
    pods = [pod for pod in state.all(POD, NAMESPACE) if pod["status"].get("phase") != "Succeeded"]
    problems = [*map(pod_problem, pods), *map(rollout_problem, state.all(DAEMON_SET, NAMESPACE))]
    return Finding(not any(problems), next(filter(None, problems), "all pods are ready"))
