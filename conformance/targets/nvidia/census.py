"""The GPU nodes of an installation that the suite did not make: what each is meant to offer, and what it does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from conformance.kube.api import DAEMON_SET, NODE, Object
from conformance.kube.objects import labels_of, name_of, node_of
from conformance.kube.placement import DEPLOY, exclusion
from conformance.targets.installed.resources import resources_in
from conformance.targets.nvidia.nodes import has_gpus
from conformance.targets.nvidia.offers import (
    Offer,
    has_gpu_capacity,
    labelled_gpus,
    offer_to_containers,
    offer_to_machines,
)
from conformance.targets.nvidia.slices import DOMAIN_DRIVER, GPU_DRIVER, current_slices, domain_problems, offer_of_gpus
from conformance.targets.setups import DRA_PLUGIN, Feature
from conformance.targets.sources.membership import (
    DOMAIN_PLUGIN,
    discovers_nodes,
    runs_program,
    serves_a_claim,
    target_pods,
    target_workloads,
    workload_of,
)
from conformance.timeline.state import State

_CONTAINER, _PASSTHROUGH, _VGPU = "container", "vm-passthrough", "vm-vgpu"


@dataclass(frozen=True)
class GpuNode:
    node: Object
    offer: Offer
    left_out: str = ""  # why the administrator keeps the target off it, so that it is not judged
    is_for_machines: bool = False

    @property
    def name(self) -> str:
        return name_of(self.node)


class Census:
    def __init__(self, state: State) -> None:
        self.workloads, self.pods = target_workloads(state), target_pods(state)
        self._placed = {(workload_of(pod), node_of(pod)) for pod in self.pods}
        self._gpu_slices, self._domain_slices = (current_slices(state, name) for name in (GPU_DRIVER, DOMAIN_DRIVER))
        self._has_operator = bool(resources_in(state))
        policies = [policy for policy in state.all(Feature.CLUSTER_POLICY.kind) if is_in_force(policy)]
        self._policy = policies[0].get("spec", {}) if policies else {}
        self.may_share = bool(self._policy.get("devicePlugin", {}).get("config", {}).get("name"))
        self._operands = [
            workload
            for workload in self.workloads
            if workload["kind"] == DAEMON_SET.name
            and not (discovers_nodes(workload) or serves_a_claim(workload["spec"]["template"]))
        ]
        self._device_plugins = self._operands_that(lambda pod: _app_of(pod) == "nvidia-device-plugin-daemonset")
        self._sandbox_plugins = self._operands_that(lambda pod: "sandbox-device-plugin" in _app_of(pod))
        self._gpu_plugins = self._operands_that(lambda pod: _has(pod, "gpus", DRA_PLUGIN))
        self._domain_plugins = self._operands_that(lambda pod: _has(pod, "compute-domains", DOMAIN_PLUGIN))
        self.nodes = [self._survey(node) for node in state.all(NODE) if self._is_gpu_node(node)]
        self.served = [node for node in self.nodes if not node.left_out]

    def exclusion(self, daemon_sets: Sequence[Object], node: Object) -> str:
        """Why none of them is meant for the node, or nothing."""
        reasons = [
            exclusion(daemon_set, node, ((DAEMON_SET.name, name_of(daemon_set)), name_of(node)) in self._placed)
            for daemon_set in daemon_sets
        ]
        return reasons[0] if reasons and all(reasons) else ""

    def plugins_by_node(self) -> dict[str, Object]:
        """The pods that offer GPUs to containers."""
        plugins = {(DAEMON_SET.name, name_of(found)) for found in (*self._device_plugins, *self._gpu_plugins)}
        return {node_of(pod): pod for pod in self.pods if workload_of(pod) in plugins}

    def _operands_that(self, matches: Callable[[Object], bool]) -> list[Object]:
        return [daemon_set for daemon_set in self._operands if matches(daemon_set["spec"]["template"])]

    def _is_gpu_node(self, node: Object) -> bool:
        """By any sign of a GPU, since not every cluster has Node Feature Discovery's labels."""
        was_counted = labelled_gpus(node).least and labels_of(node).get("nvidia.com/gpu.present") != "false"
        return bool(has_gpus(node) or was_counted or has_gpu_capacity(node) or name_of(node) in self._gpu_slices)

    def _survey(self, node: Object) -> GpuNode:
        workload = self._workload_of(node)
        if workload == _CONTAINER:
            plugins = [*self._device_plugins, *self._gpu_plugins] or self._domain_plugins
            offer = self._offer(node)
        else:
            plugins = self._sandbox_plugins or self._operands_that(lambda pod: "sandbox" in _app_of(pod))
            offer = offer_to_machines(node, bool(self._sandbox_plugins), is_vgpu=workload == _VGPU)
        if self._has_operator and labels_of(node).get(f"{DEPLOY}operands") == "false":
            left_out = f"it has the label {DEPLOY}operands=false"
        else:
            left_out = self.exclusion(plugins or self._operands, node)
        return GpuNode(node, offer, left_out, is_for_machines=workload != _CONTAINER)

    def _offer(self, node: Object) -> Offer:
        def serves(plugins: list[Object]) -> bool:
            return bool(plugins) and not self.exclusion(plugins, node)

        slices = self._gpu_slices.get(name_of(node), [])
        through_plugin, through_dra = offer_to_containers(node, self.may_share), offer_of_gpus(node, slices)
        if serves(self._gpu_plugins):
            offer = through_dra
            if serves(self._device_plugins):
                offer = replace(offer, problems=offer.problems + through_plugin.problems)
        elif slices and not serves(self._device_plugins):
            offer = through_dra
        elif self._has_operator or has_gpu_capacity(node) or not self._domain_plugins:
            offer = through_plugin
        else:  # with ComputeDomains alone, nothing of the target's offers GPUs
            offer = Offer(gpus=labelled_gpus(node))
        if serves(self._domain_plugins):
            of_domains = domain_problems(self._domain_slices.get(name_of(node), []))
            offer = replace(offer, problems=(*offer.problems, *of_domains))
        return offer

    def _workload_of(self, node: Object) -> str:
        """The node's label counts only if sandbox workloads are on, as the policy or the operator's labels show."""
        sandbox, labels = self._policy.get("sandboxWorkloads", {}), labels_of(node)
        if not (sandbox.get("enabled") or f"{DEPLOY}sandbox-validator" in labels):
            return _CONTAINER
        if (chosen := labels.get("nvidia.com/gpu.workload.config", "")) in (_CONTAINER, _PASSTHROUGH, _VGPU):
            return chosen
        return str(sandbox.get("defaultWorkload") or _CONTAINER)


def is_in_force(resource: Object) -> bool:
    """The operator sets aside a second ClusterPolicy, and NVIDIADrivers while their use is off."""
    return resource.get("status", {}).get("state") not in ("ignored", "disabled")


def _app_of(pod: Object) -> str:
    return labels_of(pod).get("app", "")


def _has(pod: Object, container: str, program: str) -> bool:
    return any(box["name"] == container for box in pod["spec"]["containers"]) or runs_program(pod, program)
