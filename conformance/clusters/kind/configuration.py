"""The configuration of kind, and of containerd on its nodes."""

import json
import tomllib
from typing import Any

import tomli_w

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.gpu_node import FEATURE_LABELS
from conformance.clusters.time_compression import BETA_API, QUICK_RESTARTS, policy_api
from conformance.data import data_path
from conformance.errors import Inconclusive
from conformance.yaml_files import read_mapping

CONTAINERD_CONFIG = "/etc/containerd/config.toml"
REGISTRY_HOSTS = "/etc/containerd/certs.d"
RUNTIME_SPECS = {"runc": "/etc/containerd/mock-runc.json", "nvidia": "/etc/containerd/mock-nvidia.json"}
_CRI = "io.containerd.grpc.v1.cri"


def kind_configuration(shape: ClusterShape, kubernetes: str) -> dict[str, Any]:
    """One GPU node doubles as the control plane, which saves a node. Several are workers."""
    configuration = read_mapping(data_path("clusters/kind/cluster.yaml"))
    control_plane, labels = {"role": "control-plane"}, {"labels": FEATURE_LABELS}
    workers = [{"role": "worker"} | labels] * shape.nodes
    configuration["nodes"] = [control_plane | labels] if shape.nodes == 1 else [control_plane, *workers]
    if not shape.real_time:
        configuration["kubeadmConfigPatches"].append(json.dumps({"kind": "KubeletConfiguration", **QUICK_RESTARTS}))
        if policy_api(kubernetes) == BETA_API:
            configuration |= {"featureGates": {"MutatingAdmissionPolicy": True}, "runtimeConfig": {BETA_API: "true"}}
    return configuration


def node_names(cluster: str, shape: ClusterShape) -> tuple[list[str], list[str]]:
    """All nodes, and those with GPUs, as kind names them."""
    control_plane = [f"{cluster}-control-plane"]
    workers = [f"{cluster}-worker{number if number > 1 else ''}" for number in range(1, shape.nodes + 1)]
    return (control_plane, control_plane) if shape.nodes == 1 else (control_plane + workers, workers)


class ContainerdConfiguration:
    """Edits what the node image came with, so that its cgroup driver, snapshotter and hooks stay."""

    def __init__(self, text: str) -> None:
        self._content = tomllib.loads(text)
        try:
            self._cri = self._content["plugins"][_CRI]
            self.own_runtime_spec: str = self._cri["containerd"]["runtimes"]["runc"]["base_runtime_spec"]
        except KeyError as error:
            raise Inconclusive(
                f"the node image's {CONTAINERD_CONFIG} lacks {error}; use another --node-image"
            ) from error
        self._cri["registry"] = {"config_path": REGISTRY_HOSTS}

    def add_gpu_runtimes(self) -> None:
        runtimes = self._cri["containerd"]["runtimes"]
        runtimes |= {name: runtimes["runc"] | {"base_runtime_spec": spec} for name, spec in RUNTIME_SPECS.items()}
        self._cri["enable_cdi"] = True

    def __str__(self) -> str:
        return tomli_w.dumps(self._content)
