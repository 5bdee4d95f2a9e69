"""A cluster that is somebody's. It is only read, unless they allowed a fault on the nodes that it reaches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from conformance.clusters.capabilities import Capability, require
from conformance.clusters.cluster import Cluster, ClusterShape
from conformance.errors import MissingCapability
from conformance.images.oci import Image
from conformance.kube.api import Api
from conformance.kube.managed import ManagedApi

RECORDS_NAMESPACE = "gpu-conformance"  # for the lock, the undo records and the test pods
WOULD_REACH = "Would reach"
_RELAY_SECONDS = 10  # a firewall between the control plane and the nodes often answers with silence


@dataclass(frozen=True)
class Expectations:
    """What the cluster's owner says of it. With 0, any number will do."""

    gpus: int = 0
    nodes: int = 0
    drained: frozenset[str] = frozenset()  # cordoned beforehand, for the faults


@dataclass(frozen=True)
class Access:
    context: str
    is_disruptive: bool = False
    nodes: tuple[str, ...] = ()  # that may be disturbed
    is_cluster_wide: bool = False
    is_dry_run: bool = False
    runs_workloads: bool = False
    workload_image: str = ""
    workload_command: tuple[str, ...] = ()

    @property
    def may_write(self) -> bool:
        return (self.is_disruptive or self.runs_workloads) and not self.is_dry_run

    def api(self) -> Api:
        return ManagedApi(self.context, read_only=not self.may_write, relay_timeout=_RELAY_SECONDS)

    @property
    def capabilities(self) -> frozenset[Capability]:
        """A dry run gets as far as `permit`, which says what would be written."""
        writes = [Capability.WRITES, Capability.CREATES_PODS] * (self.is_disruptive or self.is_dry_run)
        return frozenset([Capability.REAL_KUBELETS, *writes, *[Capability.CREATES_PODS] * self.runs_workloads])

    def permit(self, change: str, reach: Collection[str] | None, need: Capability = Capability.WRITES) -> None:
        require([need], self.capabilities)
        place = "the whole cluster" if reach is None else ", ".join(sorted(reach)) or "no node"
        if not self.is_cluster_wide and (reach is None or not set(reach) <= set(self.nodes)):
            raise MissingCapability(f"Refused, since it reaches {place}: {change}. Allow it with --allow-cluster-wide.")
        if self.is_dry_run:
            raise MissingCapability(f"{WOULD_REACH} {place}: {change}.")


class ExistingCluster:
    is_own, records_namespace = False, RECORDS_NAMESPACE
    spare_nodes: Sequence[str] = ()
    kubeconfig = Path()
    expected = Expectations()

    def __init__(self, access: Access, namespace: str, nodes: Sequence[str], shape: ClusterShape) -> None:
        self.api, self.namespace, self.nodes, self.shape = access.api(), namespace, nodes, shape
        self.access, self.capabilities = access, access.capabilities

    def permit(self, change: str, reach: Collection[str] | None, need: Capability = Capability.WRITES) -> None:
        self.access.permit(change, reach, need)

    def load_images(self, images: Sequence[Image]) -> None:
        _refuse("load images")

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        _refuse("run commands on nodes")

    def keep(self) -> dict[str, Any]:
        _refuse("be kept")

    def audit_log(self, offset: int) -> bytes | None:
        return None

    def own_logs(self) -> dict[str, str]:
        return {}

    def stop(self) -> None:
        """It is not ours to end."""


def expectations_of(cluster: Cluster) -> Expectations:
    return cluster.expected if isinstance(cluster, ExistingCluster) else Expectations()


def _refuse(action: str) -> NoReturn:
    raise MissingCapability(f"An existing cluster cannot {action}; use --provider kind or embedded.")
