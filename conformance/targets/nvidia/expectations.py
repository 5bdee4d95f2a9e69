"""What a mock node is due, given its GPUs, its labels, the ClusterPolicy and the ConfigMaps that this names."""

from collections import Counter
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import yaml

from conformance.clusters.cluster import Cluster
from conformance.clusters.pool_members import pool_of
from conformance.gpus import machines, mig, sharing
from conformance.gpus.gpu import Gpu, Unworkable
from conformance.gpus.pauses import DEPLOY
from conformance.kube.api import CONFIG_MAP, Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.nvidia.census import is_in_force
from conformance.targets.nvidia.operand_table import OPERAND_TABLE
from conformance.targets.setups import Feature
from conformance.timeline.state import State

_TOLERATED = ("nvidia.com/gpu", "node.kubernetes.io/")
_DEFAULT_VGPU_CONFIG = "default-vgpu-devices-config"


class NodeExpectation:
    """Where the spec leaves a switch to the operator's default, or a configuration cannot work, an answer is None."""

    def __init__(self, cluster: Cluster, state: State, node: Object) -> None:
        self.name, self._labels = name_of(node), labels_of(node)
        self._cluster, self._state, self._node, self._pool = cluster, state, node, pool_of(cluster, name_of(node))
        policies = filter(is_in_force, state.all(Feature.CLUSTER_POLICY.kind))
        self._spec: Object = next((policy.get("spec", {}) for policy in policies), {})

    @cached_property
    def workload(self) -> str:
        sandbox = self._block("sandboxWorkloads")
        named = (
            (self._labels.get(machines.WORKLOAD_LABEL), sandbox.get("defaultWorkload"))
            if sandbox.get("enabled")
            else ()
        )
        return next((str(name) for name in named if name in machines.WORKLOADS), machines.CONTAINER)

    def has_operand(self, name: str) -> bool | None:
        row, labels = OPERAND_TABLE[name], self._labels
        if "false" in (labels.get(f"{DEPLOY}operands"), labels.get(DEPLOY + row.deploy)):
            return False
        mode = self._block("sandboxWorkloads").get("mode")
        if self.workload not in row.workloads or (row.mode and mode not in (row.mode, None)):
            return False
        is_on = self._block(row.block).get("enabled") if row.block else True
        if not is_on:
            return None if is_on is None else False
        if row.node_label and labels.get(row.node_label) != "true":
            return None if name == "mig-manager" else False  # once it is there, it stays
        if any(not taint["key"].startswith(_TOLERATED) for taint in self._node["spec"].get("taints", ())):
            return None
        return self._has_driver() if name == "driver" else None if row.mode == "kata" and not mode else True

    @cached_property
    def offer(self) -> dict[str, int] | None:
        """The number of devices of each resource."""
        with suppress(Unworkable):
            if self.workload == machines.CONTAINER:
                devices = {} if self._lacks("device-plugin") else sharing.offered_devices(self._gpus, self._config)
                return {resource: len(ids) for resource, ids in devices.items()}
            if self._block("sandboxWorkloads").get("mode") == "kata" and not self._lacks("kata-device-plugin"):
                return {machines.KATA_RESOURCE: len(self._whole_gpus)}
            if self._lacks("sandbox-device-plugin"):
                return {}
            if self.workload == machines.PASSTHROUGH:
                return Counter(machines.passthrough_resource(gpu.name) for gpu in self._whole_gpus)
            return Counter(machines.vgpu_resource(kind) for _, kind in self._vgpus)
        return None

    @property
    def labels(self) -> dict[str, str]:
        """Those that the operands publish."""
        labels = {}
        with suppress(Unworkable):
            if self.has_operand("feature-discovery"):
                labels = sharing.feature_labels(self._gpus, self._config)
                if self._cluster.shape.nvml_mock:  # that library has its own opinion
                    labels.pop("nvidia.com/mig.capable")
            if self.has_operand("mig-manager") and self._labels.get(mig.LABEL) and self._gpus:
                labels[mig.STATE_LABEL] = "success"
            if self.has_operand("vgpu-device-manager") and self._vgpus:
                labels[machines.VGPU_STATE_LABEL] = "success"
        return labels

    def _has_driver(self) -> bool | None:
        if self._pool.host_driver:
            return False
        if not self._block("driver").get("useNvidiaDriverCRD"):
            return True
        selectors = [found["spec"].get("nodeSelector") or {} for found in self._state.all(Feature.NVIDIA_DRIVER.kind)]
        return any(selector.items() <= self._labels.items() for selector in selectors) or None

    def _lacks(self, operand: str) -> bool:
        return self.has_operand(operand) is False

    def _block(self, name: str) -> Object:
        return self._spec.get(name) or {}

    @property
    def _whole_gpus(self) -> list[Gpu]:
        profile = self._cluster.shape.gpu_profile
        return profile.gpus(self._pool.gpus or 0)

    @cached_property
    def _gpus(self) -> list[Gpu]:
        name, gpus = self._labels.get(mig.LABEL), self._whole_gpus
        if not (name and self.has_operand("mig-manager")):
            return gpus
        own = (self._block("migManager").get("config") or {}).get("name", "")
        is_own = own and not own.startswith("default-")
        return mig.laid_out(gpus, self._file(own, "config.yaml") if is_own else mig.generated_config(gpus), name)

    @cached_property
    def _config(self) -> sharing.PluginConfig:
        plugin, strategy = self._block("devicePlugin"), self._block("mig").get("strategy", "")
        given = {variable["name"]: variable.get("value") for variable in plugin.get("env") or ()}
        config = plugin.get("config") or {}
        name = config.get("name") and (self._labels.get(sharing.CONFIG_LABEL) or config.get("default"))
        return sharing.PluginConfig.of(name and self._file(config["name"], name), given.get("MIG_STRATEGY") or strategy)

    @cached_property
    def _vgpus(self) -> list[tuple[int, str]]:
        config = self._block("vgpuDeviceManager").get("config") or {}
        name = self._labels.get(machines.VGPU_LABEL) or config.get("default") or "default"
        file = self._file(config.get("name") or _DEFAULT_VGPU_CONFIG, "config.yaml")
        return machines.vgpu_types(self._whole_gpus, file, name)

    def _file(self, config_map: str, key: str) -> Any:
        found = self._state.find(CONFIG_MAP, self._state.namespace, config_map) or {}
        if key not in (found.get("data") or {}):
            raise Unworkable(f"the ConfigMap {config_map} has no {key}")
        return _parsed(found["data"][key])


def reads_config_maps(values: dict[str, Any]) -> bool:
    """Whether an expectation may depend on one, with these chart values."""
    names = [((values.get(block) or {}).get("config") or {}).get("name") for block in ("devicePlugin", "migManager")]
    return any(names) or bool((values.get("sandboxWorkloads") or {}).get("enabled"))


@lru_cache(maxsize=16)
def _parsed(text: str) -> Any:
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise Unworkable("a configuration is no YAML") from error
