"""What an administrator would do before installing the chart."""

from conformance.clusters.api import NODE, Api, Kind
from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import DRIVER_FILES, control_kernel
from conformance.targets.driver import create_driver_secret
from conformance.targets.setups import ADDITIONAL_NAMESPACE, DRIVER_SECRET, NAMESPACE, Setup

_NAMESPACE = Kind("Namespace", "v1", "namespaces")
_RBAC = "rbac.authorization.k8s.io"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def prepare_cluster(cluster: Cluster, setup: Setup) -> None:
    api = cluster.api
    api.create(_NAMESPACE, "", {"metadata": {"name": NAMESPACE}})
    if setup.has_secret:
        create_driver_secret(api, DRIVER_SECRET)
    if setup.variant == "configured-controller":
        api.create(_NAMESPACE, "", {"metadata": {"name": ADDITIONAL_NAMESPACE}})
        if setup.has_operator:  # the DRA driver's own chart grants this itself
            _admit_controller(api)
    if not setup.has_operator:
        for node in cluster.nodes:
            control_kernel(cluster, node, f"install /{DRIVER_FILES}")
        if not any(_CONTROL_PLANE in node["metadata"]["labels"] for node in api.get(NODE)["items"]):
            api.patch(NODE, "", cluster.nodes[0], {"metadata": {"labels": {_CONTROL_PLANE: ""}}})  # old charts insist


def _admit_controller(api: Api) -> None:
    metadata = {"metadata": {"name": "compute-domains"}}
    rule = {"apiGroups": ["apps", "resource.nvidia.com"], "resources": ["daemonsets", "computedomaincliques"]}
    role = metadata | {"rules": [rule | {"verbs": ["*"]}]}
    binding = metadata | {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": "compute-domains"},
        "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": f"system:serviceaccounts:{NAMESPACE}"}],
    }
    api.create(Kind("Role", f"{_RBAC}/v1", "roles"), ADDITIONAL_NAMESPACE, role)
    api.create(Kind("RoleBinding", f"{_RBAC}/v1", "rolebindings"), ADDITIONAL_NAMESPACE, binding)
