"""What an administrator would do before installing the chart."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.clusters.capabilities import Capability
from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive
from conformance.kube.api import NODE, RBAC, ROLE, ROLE_BINDING, Api, ApiError, Kind, Object
from conformance.kube.objects import name_of
from conformance.kube.served_kinds import served_kinds
from conformance.targets.installed.feature_discovery import deploy_feature_discovery
from conformance.targets.installed.node_fit import fit_nodes
from conformance.targets.installed.openshift import imitate_openshift
from conformance.targets.installed.third_party_kinds import NODE_FEATURE, NODE_FEATURE_RULE, OF_PROMETHEUS, define_kinds
from conformance.targets.nvidia.driver import create_driver_secret
from conformance.targets.nvidia.nodes import remove_node
from conformance.targets.setups import ADDITIONAL_NAMESPACE, DRIVER_SECRET, NAMESPACE, Setup
from conformance.targets.site_values import by_path
from conformance.targets.target import Target

_NAMESPACE = Kind("Namespace", "v1", "namespaces")
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def prepare_cluster(cluster: Cluster, setup: Setup, target: Target) -> None:
    api = cluster.api
    api.create(_NAMESPACE, "", {"metadata": {"name": NAMESPACE}})
    _add_other_software(cluster, setup, target)
    if setup.has_secret:
        create_driver_secret(api, DRIVER_SECRET)
    if setup.variant == "configured-controller":
        api.create(_NAMESPACE, "", {"metadata": {"name": ADDITIONAL_NAMESPACE}})
        if setup.has_operator:  # the DRA driver's own chart grants this itself
            _admit_controller(api)
    fit_nodes(cluster, setup, target.values_for(setup), target.objects_for(setup))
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


def apply_objects(api: Api, objects: Sequence[Object]) -> None:
    """Those that have a namespace go into the target's."""
    kinds = {kind.name: kind for kind in served_kinds(api)} if objects else {}
    for found in objects:
        title = f"The {found['kind']} {name_of(found)} that comes with the chart's values"
        if found["kind"] not in kinds:
            raise Inconclusive(f"{title} is of a kind that the cluster does not serve; leave it out.")
        kind = replace(kinds[found["kind"]], api_version=found["apiVersion"])
        namespace = NAMESPACE if api.find(kinds[kind.name], NAMESPACE) is not None else ""
        try:
            if api.find(kind, namespace, name_of(found)):
                api.patch(kind, namespace, name_of(found), found)
            else:
                api.create(kind, namespace, found)
        except ApiError as error:
            raise Inconclusive(f"{title} is refused; correct it: {error}") from error


def _add_other_software(cluster: Cluster, setup: Setup, target: Target) -> None:
    named = [*(path for path, value in by_path(target.site_values).items() if value), str(target.objects_for(setup))]
    if setup.is_openshift:
        imitate_openshift(cluster.api)
    elif setup.has_prometheus or any(kind.name.lower() in text.lower() for kind in OF_PROMETHEUS for text in named):
        define_kinds(cluster.api, OF_PROMETHEUS)
    if setup.has_operator:
        define_kinds(cluster.api, [NODE_FEATURE], [NODE_FEATURE_RULE])
        if Capability.REAL_KUBELETS in cluster.capabilities and not (setup.lean or setup.uses_dra):
            deploy_feature_discovery(cluster.api)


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
