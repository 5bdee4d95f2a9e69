"""Which pool each machine belongs to, and making it look the part."""

import re
from collections.abc import Mapping, Sequence

from conformance.clusters.cluster import Cluster, ClusterShape
from conformance.clusters.gpu_node import boot_gpus
from conformance.clusters.pools import NodePool
from conformance.kube.api import NODE, Api
from conformance.kube.objects import labels_of

# A kubelet refuses to start with a label in Kubernetes' own domains, other than in these two.
_RESERVED_LABEL = re.compile(r"(?!([^/]*\.)?(node|kubelet)\.kubernetes\.io/)([^/]*\.)?(kubernetes|k8s)\.io/")
# The operator mounts a node's subscription into the driver, which does not start without it. Folders end in a slash.
_RED_HAT = ("/etc/pki/entitlement/", "/etc/rhsm/", "/etc/yum.repos.d/redhat.repo")
_SUSE = ("/etc/zypp/credentials.d/", "/etc/SUSEConnect")
_SUBSCRIPTIONS = {"rhel": _RED_HAT, "rhcos": _RED_HAT, "sles": _SUSE, "sl-micro": _SUSE}
_SET_UP_SYSTEM = 'cat >/etc/os-release && for path; do mkdir -p "${path%/*}" && touch "$path" || exit; done'


def machine_names(shape: ClusterShape) -> list[str]:
    return [f"{'gpu' if shape.pool_of(index).gpus else 'cpu'}-node-{index + 1}" for index in range(shape.machines)]


def pools_by_machine(shape: ClusterShape, machines: Sequence[str]) -> dict[str, NodePool]:
    return {name: shape.pool_of(index) for index, name in enumerate(machines)}


def gpu_and_spare_nodes(shape: ClusterShape, machines: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """A cluster's `nodes` and `spare_nodes`."""
    present = pools_by_machine(shape, machines[: shape.nodes])
    return [name for name, pool in present.items() if pool.gpus], machines[shape.nodes :]


def pool_of(cluster: Cluster, node: str) -> NodePool:
    """That of one of the cluster's `nodes` or `spare_nodes`."""
    shape = cluster.shape
    if not shape.pools:
        return NodePool(gpus=shape.gpus_per_node)
    pools = [shape.pool_of(index) for index in range(shape.machines)]
    pools = [*(pool for pool in pools[: shape.nodes] if pool.gpus), *pools[shape.nodes :]]
    return dict(zip([*cluster.nodes, *cluster.spare_nodes], pools, strict=True)).get(node, NodePool(gpus=0))


def gpus_of(cluster: Cluster, node: str) -> int:
    """The number of GPUs that the node was built with."""
    return pool_of(cluster, node).gpus or 0


def kubelet_labels(pool: NodePool) -> dict[str, str]:
    """The labels that a node registers with, and so has again when it joins a second time."""
    return {key: value for key, value in pool.node_labels.items() if not _RESERVED_LABEL.match(key)}


def boot_machine(cluster: Cluster, node: str, pool: NodePool) -> None:
    cluster.run(node, ["sh", "-c", _SET_UP_SYSTEM, "sh", *_SUBSCRIPTIONS.get(pool.system, ())], pool.os_release)
    boot_gpus(cluster, node, pool.gpus or 0)


def complete_nodes(api: Api, pools: Mapping[str, NodePool]) -> None:
    """Add the labels and taints that the nodes could not register with. They must be ready."""
    for name, pool in pools.items():
        node = api.get(NODE, "", name)
        if not pool.node_labels.items() <= labels_of(node).items():
            api.patch(NODE, "", name, {"metadata": {"labels": pool.node_labels}})
        if pool.taints and node["spec"].get("taints") != pool.node_taints:
            api.patch(NODE, "", name, {"spec": {"taints": pool.node_taints}})
