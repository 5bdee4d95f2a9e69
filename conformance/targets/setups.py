"""The ways of installing a target that scenarios can ask for."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from conformance.clusters.api import Kind

NAMESPACE = "gpu-operator"
DRIVER_SECRET = "driver-env"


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
    nodes: int | None = None  # with GPUs; by default as in --nodes
    names_secret: bool = False  # the driver's secretEnv is DRIVER_SECRET from the start
    has_secret: bool = False

    @property
    def gets_ready(self) -> bool:
        return self.has_secret or not self.names_secret

    def values(self) -> dict[str, Any]:
        uses_dra = Feature.GPU_CLUSTER in self.features
        return {
            "nfd": {"enabled": False},
            "clusterPolicy": {"deployCR": not uses_dra},
            "gpuCluster": {"deployCR": uses_dra},
            "driver": {
                "enabled": True,
                "nvidiaDriverCRD": {"enabled": Feature.NVIDIA_DRIVER in self.features, "deployDefaultCR": True},
                "secretEnv": DRIVER_SECRET if self.names_secret else "",
            },
            "toolkit": {"enabled": True},
            "devicePlugin": {"enabled": True},
            "dcgm": {"enabled": self.hostengine},
            "dcgmExporter": {"enabled": True},
            "draDriver": {"computeDomains": {"enabled": True}},
        }


CLUSTER_POLICY = Setup((Feature.CLUSTER_POLICY,), hostengine=True)
NVIDIA_DRIVER = Setup((Feature.NVIDIA_DRIVER, Feature.CLUSTER_POLICY))
GPU_CLUSTER = Setup((Feature.GPU_CLUSTER, Feature.NVIDIA_DRIVER))
DRIVER_WITHOUT_ITS_SECRET = replace(NVIDIA_DRIVER, names_secret=True)
DRIVER_WITH_ITS_SECRET = replace(DRIVER_WITHOUT_ITS_SECRET, has_secret=True)
NAMED_SETUPS = {  # for experiments, which are not Python
    "cluster-policy": CLUSTER_POLICY,
    "nvidia-driver": NVIDIA_DRIVER,
    "nvidia-driver-with-secret": DRIVER_WITH_ITS_SECRET,
    "gpu-cluster": GPU_CLUSTER,
}
