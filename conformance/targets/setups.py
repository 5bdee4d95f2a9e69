"""The ways of installing a target that scenarios can ask for."""

import json
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal

from conformance.clusters import cluster
from conformance.clusters.pools import NodePool
from conformance.kube.api import Kind
from conformance.yaml_files import merged

NAMESPACE = cluster.NAMESPACE
DRIVER_SECRET = "driver-env"
VALIDATOR = "validator"
DRA_PLUGIN, DRA_CONTROLLER = "gpu-kubelet-plugin", "compute-domain-controller"

OWN_LABEL = "team"
ADDITIONAL_NAMESPACE = "earlier-installation"
CONTROLLER_SETTINGS = {  # none of them is a default
    "ADDITIONAL_NAMESPACES": ADDITIONAL_NAMESPACE,
    "MAX_NODES_PER_IMEX_DOMAIN": "5",
    "LOG_VERBOSITY_CD_DAEMON": "3",
    "HTTP_ENDPOINT": ":9321",
    "METRICS_PATH": "/statistics",
}
Variant = Literal[
    "", "configured-controller", "health-checks", "custom-labels", "older-chart", "pristine", "server-side-apply"
]


class Feature(Enum):
    """A custom resource that a target may offer, and the name that its chart gives the instance."""

    CLUSTER_POLICY = Kind("ClusterPolicy", "nvidia.com/v1", "clusterpolicies"), "cluster-policy"
    NVIDIA_DRIVER = Kind("NVIDIADriver", "nvidia.com/v1alpha1", "nvidiadrivers"), "default"
    GPU_CLUSTER = Kind("GPUCluster", "nvidia.com/v1alpha1", "gpuclusters"), "gpu-cluster"

    def __init__(self, kind: Kind, instance: str) -> None:
        self.kind = kind
        self.instance = instance


@dataclass(frozen=True)
class Setup:
    features: tuple[Feature, ...]
    hostengine: bool = False
    gpus: int | None = None  # per node; by default as in the GPU profile
    nodes: int | None = None  # by default those of the pools, or else as in --nodes
    names_secret: bool = False  # the driver's secretEnv is DRIVER_SECRET from the start
    has_secret: bool = False
    fits_dra_chart: bool = False  # there it is installed without the features
    variant: Variant = ""
    values: str = "{}"  # further chart values, as JSON so that they can be hashed
    spare_nodes: int = 0
    taint: str = ""  # the key of a NoSchedule taint that all GPU nodes have from the start
    label: str = ""  # KEY=VALUE, likewise
    host_driver: bool = False  # the nodes bring their own, and the operator's is off
    lean: bool = False  # without the exporter and feature discovery, for the sake of speed
    pools: tuple[NodePool, ...] = ()  # they describe the first nodes, and then the spare ones
    has_prometheus: bool = False  # the API serves the kinds of its operator

    @property
    def pooled_nodes(self) -> int:
        return sum(pool.count for pool in self.pools)

    def with_values(self, values: dict[str, Any]) -> "Setup":
        return replace(self, values=json.dumps(merged(json.loads(self.values), values), sort_keys=True))

    @property
    def gets_ready(self) -> bool:
        return self.has_secret or not self.names_secret

    @property
    def has_operator(self) -> bool:
        return bool(self.features)

    @property
    def uses_dra(self) -> bool:
        return Feature.GPU_CLUSTER in self.features or not self.has_operator

    def on(self, dra_chart: bool) -> "Setup":
        """What it comes to on the DRA driver's own chart, or on an operator's."""
        return replace(self, features=() if dra_chart and self.fits_dra_chart else self.features, fits_dra_chart=False)


CLUSTER_POLICY = Setup((Feature.CLUSTER_POLICY,), hostengine=True)
NVIDIA_DRIVER = Setup((Feature.NVIDIA_DRIVER, Feature.CLUSTER_POLICY))
GPU_CLUSTER = Setup((Feature.GPU_CLUSTER, Feature.NVIDIA_DRIVER))
DRA = replace(GPU_CLUSTER, fits_dra_chart=True)
DRA_CHART = Setup(())
DRIVER_WITH_ITS_SECRET = replace(NVIDIA_DRIVER, names_secret=True, has_secret=True)
NAMED_SETUPS = {  # for experiments, which are not Python
    "cluster-policy": CLUSTER_POLICY,
    "nvidia-driver": NVIDIA_DRIVER,
    "nvidia-driver-with-secret": DRIVER_WITH_ITS_SECRET,
    "gpu-cluster": GPU_CLUSTER,
    "dra": DRA,
    "cluster-policy-with-spare-node": replace(CLUSTER_POLICY, spare_nodes=1),
}
