"""What an administrator would do before installing the chart."""

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import DRIVER_FILES, control_kernel
from conformance.kube.api import NODE, RBAC, ROLE, ROLE_BINDING, Api, Kind
from conformance.targets.installed.monitoring import define_monitoring_kinds
from conformance.targets.nvidia.driver import create_driver_secret
from conformance.targets.nvidia.nodes import remove_node
from conformance.targets.setups import ADDITIONAL_NAMESPACE, DRIVER_SECRET, NAMESPACE, Setup

_NAMESPACE = Kind("Namespace", "v1", "namespaces")
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def prepare_cluster(cluster: Cluster, setup: Setup) -> None:
    api = cluster.api
    api.create(_NAMESPACE, "", {"metadata": {"name": NAMESPACE}})
    if setup.has_prometheus:
        define_monitoring_kinds(api)
    if setup.has_secret:
        create_driver_secret(api, DRIVER_SECRET)
    if setup.variant == "configured-controller":
        api.create(_NAMESPACE, "", {"metadata": {"name": ADDITIONAL_NAMESPACE}})
        if setup.has_operator:  # the DRA driver's own chart grants this itself
            _admit_controller(api)
    for node in [*cluster.nodes, *cluster.spare_nodes] if setup.host_driver or not setup.has_operator else ():
        control_kernel(cluster, node, f"install /{DRIVER_FILES}")
    for node in cluster.spare_nodes:
        remove_node(cluster, node)
    for node in cluster.nodes:
        if setup.label:
            api.patch(NODE, "", node, {"metadata": {"labels": dict([setup.label.split("=")])}})
        if setup.taint:
            taints = [*api.get(NODE, "", node)["spec"].get("taints", []), {"key": setup.taint, "effect": "NoSchedule"}]
            api.patch(NODE, "", node, {"spec": {"taints": taints}})
    if not setup.has_operator and not any(
        _CONTROL_PLANE in node["metadata"]["labels"] for node in api.get(NODE)["items"]
    ):
        api.patch(NODE, "", cluster.nodes[0], {"metadata": {"labels": {_CONTROL_PLANE: ""}}})  # old charts insist


def _admit_controller(api: Api) -> None:
    metadata = {"metadata": {"name": "compute-domains"}}
    rule = {"apiGroups": ["apps", "resource.nvidia.com"], "resources": ["daemonsets", "computedomaincliques"]}
    role = metadata | {"rules": [rule | {"verbs": ["*"]}]}
    binding = metadata | {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "compute-domains"},
        "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": f"system:serviceaccounts:{NAMESPACE}"}],
    }
    api.create(ROLE, ADDITIONAL_NAMESPACE, role)
    api.create(ROLE_BINDING, ADDITIONAL_NAMESPACE, binding)
