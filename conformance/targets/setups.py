"""The ways of installing a target that scenarios can ask for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal

from conformance.clusters import cluster
from conformance.clusters.capabilities import Capability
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
    "",
    "configured-controller",
    "health-checks",
    "custom-labels",
    "older-chart",
    "older-release",
    "pristine",
    "server-side-apply",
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
    objects: str = "[]"  # that are there before the chart, as JSON
    gpu_profile: str = ""  # the name of a built-in one; by default that of the options
    is_openshift: bool = False  # the API looks like it
    # The user's values choose the operands and resources. It takes no part in telling two setups apart.
    follows_site: bool = field(default=False, compare=False)

    @property
    def pooled_nodes(self) -> int:
        return sum(pool.count for pool in self.pools)

    def pools_for(self, nodes: int | None) -> tuple[NodePool, ...]:
        """A single pool grows to that many nodes, and the spare ones."""
        return (
            (replace(self.pools[0], count=nodes + self.spare_nodes),) if nodes and len(self.pools) == 1 else self.pools
        )

    @property
    def is_older(self) -> bool:
        """It starts with what `--upgrade-from` names."""
        return self.variant in ("older-chart", "older-release")

    @property
    def own_values(self) -> dict[str, Any]:
        return dict(json.loads(self.values))

    def with_values(self, values: dict[str, Any]) -> "Setup":
        return replace(self, values=json.dumps(merged(self.own_values, values), sort_keys=True))

    def with_objects(self, objects: Sequence[dict[str, Any]]) -> "Setup":
        return replace(self, objects=json.dumps([*json.loads(self.objects), *objects], sort_keys=True))

    @property
    def needs(self) -> list[Capability]:
        """Of its cluster."""
        return [Capability.ANY_PLATFORM] * (self.is_openshift or any(pool.is_only_simulated for pool in self.pools))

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
