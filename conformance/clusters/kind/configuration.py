"""The configuration of kind."""

import json
from typing import Any

from conformance.clusters.audit import audit_flags
from conformance.clusters.cluster import OPTIONAL_DRA_APIS, OPTIONAL_DRA_GATE, ClusterShape
from conformance.clusters.pool_members import kubelet_labels
from conformance.clusters.pools import NodePool
from conformance.clusters.time_compression import BETA_API, QUICK_RESTARTS, policy_api
from conformance.data import data_path
from conformance.yaml_files import merged, read_mapping

AUDIT_FOLDER = "/var/lib/api-audit"
AUDIT_LOG = f"{AUDIT_FOLDER}/audit.jsonl"
_AUDITING = {
    "kind": "ClusterConfiguration",
    "apiServer": {
        "extraArgs": audit_flags(f"{AUDIT_FOLDER}/policy.json", AUDIT_LOG),
        "extraVolumes": [{"name": "audit", "hostPath": AUDIT_FOLDER, "mountPath": AUDIT_FOLDER}],
    },
}


def kind_configuration(shape: ClusterShape, kubernetes: str) -> dict[str, Any]:
    """One GPU node doubles as the control plane, which saves a node. Several are workers."""
    configuration = read_mapping(data_path("clusters/kind/cluster.yaml"))
    control_plane, pools = {"role": "control-plane"}, list(map(shape.pool_of, range(shape.machines)))
    if shape.machines == 1:  # its taints come later, as kind fails unless it finds the control plane's own
        configuration["nodes"] = [control_plane | {"labels": kubelet_labels(pools[0])}]
    else:
        configuration["nodes"] = [control_plane, *map(_worker, pools)]
    configuration["kubeadmConfigPatches"].append(json.dumps(_AUDITING))
    if not shape.real_time:
        configuration["kubeadmConfigPatches"].append(json.dumps({"kind": "KubeletConfiguration", **QUICK_RESTARTS}))
        if policy_api(kubernetes) == BETA_API:
            configuration |= {"featureGates": {"MutatingAdmissionPolicy": True}, "runtimeConfig": {BETA_API: "true"}}
    if shape.has_optional_dra_apis:
        apis = {"featureGates": {OPTIONAL_DRA_GATE: True}, "runtimeConfig": dict.fromkeys(OPTIONAL_DRA_APIS, "true")}
        configuration = merged(configuration, apis)
    return configuration


def _worker(pool: NodePool) -> dict[str, Any]:
    joining = {"kind": "JoinConfiguration", "nodeRegistration": {"taints": pool.node_taints}}
    patches = {"kubeadmConfigPatches": [json.dumps(joining)]} if pool.taints else {}
    return {"role": "worker", "labels": kubelet_labels(pool), **patches}


def node_names(cluster: str, shape: ClusterShape) -> tuple[list[str], list[str]]:
    """All nodes, and those of the shape, as kind names them."""
    control_plane = [f"{cluster}-control-plane"]
    workers = [f"{cluster}-worker{number if number > 1 else ''}" for number in range(1, shape.machines + 1)]
    return (control_plane, control_plane) if shape.machines == 1 else (control_plane + workers, workers)
