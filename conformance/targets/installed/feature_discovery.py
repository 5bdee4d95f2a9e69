"""Our stand-in for Node Feature Discovery, which carries the labels of GPU Feature Discovery to the nodes."""

from conformance.gpus.sharing import FEATURE_LABELS
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DAEMON_SET, RBAC, Api, Kind, Object
from conformance.targets.installed.third_party_kinds import NODE_FEATURE

_NAME, _NAMESPACE = "gpu-conformance-feature-labels", "kube-system"
_FILES = "/etc/kubernetes/node-feature-discovery/features.d"
_SERVICE_ACCOUNT = Kind("ServiceAccount", "v1", "serviceaccounts")


def deploy_feature_discovery(api: Api) -> None:
    metadata = {"metadata": {"name": _NAME}}
    rules = [
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"]},
        {"apiGroups": [NODE_FEATURE.group], "resources": [NODE_FEATURE.plural], "verbs": ["list"]},
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": CLUSTER_ROLE.name, "name": _NAME},
        "subjects": [{"kind": _SERVICE_ACCOUNT.name, "name": _NAME, "namespace": _NAMESPACE}],
    }
    container = {
        "name": "labels",
        "image": PAUSE_IMAGE,
        "command": ["python3", "-u", "-m", "mocks.node.feature_labels"],
        "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "volumeMounts": [{"name": "features", "mountPath": _FILES}],
    }
    pod = {
        "serviceAccountName": _NAME,
        "hostNetwork": True,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [{"name": "features", "hostPath": {"path": _FILES, "type": "DirectoryOrCreate"}}],
    }
    spec = {
        "selector": {"matchLabels": {"app": _NAME}},
        "template": {"metadata": {"labels": {"app": _NAME}}, "spec": pod},
    }
    api.create(_SERVICE_ACCOUNT, _NAMESPACE, metadata)
    api.create(CLUSTER_ROLE, "", metadata | {"rules": rules})
    api.create(CLUSTER_ROLE_BINDING, "", metadata | binding)
    api.create(DAEMON_SET, _NAMESPACE, metadata | {"spec": spec})


def without_features(metadata: Object) -> Object:
    """A node's metadata, less the labels that Node Feature Discovery has carried there."""
    annotations = dict(metadata.get("annotations") or {})
    features = annotations.pop(FEATURE_LABELS, "").split(",")
    labels = {key: value for key, value in (metadata.get("labels") or {}).items() if key not in features}
    return metadata | {"labels": labels, "annotations": annotations}
