"""What the rest of the suite may ask of a cluster, and of what provides one."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from conformance.clusters.capabilities import Capability, of_own_cluster
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.polling import poll
from conformance.clusters.pools import NodePool
from conformance.images.oci import Image
from conformance.kube.api import Api
from conformance.programs.architecture import Architecture

START_SECONDS = 90.0
_VARYING = re.compile(r"\w*\d\w*")  # times, ids and addresses
MAX_NODES, MAX_SIMULATED_NODES = 16, 1000
NAMESPACE = "gpu-operator"  # where we install the target
# Old charts of the DRA driver use the beta API, and its health checks taint devices.
OPTIONAL_DRA_APIS, OPTIONAL_DRA_GATE = ("resource.k8s.io/v1beta1", "resource.k8s.io/v1alpha3"), "DRADeviceTaints"


@dataclass(frozen=True)
class ClusterShape:
    gpu_profile: GpuProfile
    gpus_per_node: int
    nodes: int = 1
    real_time: bool = False
    has_optional_dra_apis: bool = False
    nvml_mock: str = ""  # the file of NVIDIA's library, if that takes the place of ours
    spare_nodes: int = 0  # with GPUs too, for scenarios to add
    pools: tuple[NodePool, ...] = ()  # they cover the first machines, and the rest are of the usual kind

    @property
    def machines(self) -> int:
        return self.nodes + self.spare_nodes

    def pool_of(self, machine: int) -> NodePool:
        """By its index. The pool's number of GPUs is filled in."""
        for pool in self.pools:
            if (machine := machine - pool.count) < 0:
                return pool if pool.gpus is not None else replace(pool, gpus=self.gpus_per_node)
        return NodePool(gpus=self.gpus_per_node)


class Cluster(Protocol):
    shape: ClusterShape
    kubeconfig: Path
    api: Api
    nodes: Sequence[str]  # those with GPUs
    spare_nodes: Sequence[str]
    is_own: bool  # made by the suite, with mock GPUs
    namespace: str  # of the target
    records_namespace: str  # of the undo records

    @property
    def capabilities(self) -> frozenset[Capability]: ...

    def permit(self, change: str, reach: Collection[str] | None, need: Capability = Capability.WRITES) -> None:
        """Raises MissingCapability unless a fault may reach those nodes, or with None the whole cluster."""

    def load_images(self, images: Sequence[Image]) -> None: ...

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        """Run a command as root on a node and return its output. Raises Inconclusive if it fails."""

    def own_logs(self) -> dict[str, str]:
        """The last lines from the cluster's own programs, by name."""

    def audit_log(self, offset: int) -> bytes | None:
        """The API server's audit log from that byte on, if it keeps one."""

    def keep(self) -> dict[str, Any]:
        """Let it outlive this process, and return what `attach` needs, as JSON."""

    def stop(self) -> None:
        """End it, even if it is kept."""


class OwnCluster:
    is_own, namespace, records_namespace = True, NAMESPACE, "kube-system"
    shape: ClusterShape
    start_seconds = START_SECONDS

    def own_logs(self) -> dict[str, str]:
        return {}

    def await_start(self, awaited: str, read: Callable[[], object]) -> None:
        """A cluster that is stuck repeats itself, so a new kind of line in its logs is progress."""

        def kinds_of_line() -> set[str]:
            return {_VARYING.sub("", line)[:60] for log in self.own_logs().values() for line in log.splitlines()}

        poll(awaited, read, self.start_seconds, kinds_of_line)

    @property
    def capabilities(self) -> frozenset[Capability]:
        return of_own_cluster(bool(self.shape.nvml_mock))

    def permit(self, change: str, reach: Collection[str] | None, need: Capability = Capability.WRITES) -> None:
        """Anything goes."""


class Provider(Protocol):
    """Once opened it is sent to the workers, so it has to be picklable."""

    name: str
    architecture: Architecture
    kubernetes: str
    start_seconds: float  # without progress, before a cluster that is starting is given up
    details: dict[str, Any]  # for results.json

    def opened(self) -> AbstractContextManager[None]:
        """Fetch and start what all clusters share."""

    def start(self, shape: ClusterShape, images: Sequence[Image]) -> Cluster:
        """The cluster ends with this process, in whatever way that ends, unless it is kept."""


def minor_version(kubernetes: str) -> int:
    return int(kubernetes.split(".")[1])
