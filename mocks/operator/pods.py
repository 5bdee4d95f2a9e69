"""Building blocks of the operands' manifests."""

import json
import os
from collections.abc import Mapping, Sequence

from mocks.operands.kube import Object
from mocks.operator.settings import DEFECTS, VALIDATOR_IMAGE, Refusal

GPU_NODE_LABEL = "nvidia.com/gpu.present"
SHARED_LABELS = {"app.kubernetes.io/part-of": "reference", **json.loads(os.environ.get("CUSTOM_LABELS", "{}"))}
MARKERS = "/run/nvidia/validations"
_HOST_PATHS = {"run-nvidia": "/run/nvidia", "cdi": "/var/run/cdi", "kubelet": "/var/lib/kubelet"}
_POD_FIELDS = {"NODE_NAME": "spec.nodeName", "OPERATOR_NAMESPACE": "metadata.namespace"}


def image(section: Object, suffix: str = "") -> str:
    if not section.get("version") and "accepts-empty-version" not in DEFECTS:
        raise Refusal(f"the image {section.get('image')} has no version")
    return f"{section['repository']}/{section['image']}:{section.get('version') or 'latest'}{suffix}"


def container(
    name: str, image: str, command: Sequence[str], env: Mapping[str, object] = {}, **fields: object
) -> Object:
    mounts: list[Object] = [{"name": volume, "mountPath": path} for volume, path in _HOST_PATHS.items()]
    mounts[0]["mountPropagation"] = "Bidirectional"
    variables = [{"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in _POD_FIELDS.items()]
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "env": [*variables, *({"name": key, "value": str(value)} for key, value in env.items())],
        "securityContext": {"privileged": True},
        "volumeMounts": mounts,
        **fields,
    }


def validation(component: str) -> Object:
    env = {"COMPONENT": component, "NVIDIA_VISIBLE_DEVICES": "all" if component == "toolkit" else "void"}
    return container(f"{component}-validation", VALIDATOR_IMAGE, ["nvidia-validator"], env)


def gate(condition: str) -> Object:
    return container("gate", VALIDATOR_IMAGE, ["sh", "-c", f"trap exit TERM; until {condition}; do sleep 1; done"])


def daemon_set(name: str, containers: Sequence[Object], init: Sequence[Object] = (), **pod_fields: object) -> Object:
    volumes = [
        {"name": key, "hostPath": {"path": path, "type": "DirectoryOrCreate"}} for key, path in _HOST_PATHS.items()
    ]
    pod = {
        "nodeSelector": {GPU_NODE_LABEL: "true"},
        "serviceAccountName": "operands",
        "initContainers": init,
        "containers": containers,
        "volumes": volumes,
        **pod_fields,
    }
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name, **SHARED_LABELS}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec}
