"""Building blocks of the operands' manifests."""

from collections.abc import Mapping, Sequence
from typing import Any

from mocks.operands.kube import Object
from mocks.operator.settings import DEFECTS, VALIDATOR_IMAGE, Refusal

GPU_NODE_LABEL = "nvidia.com/gpu.present"
SHARED_LABELS = {"app.kubernetes.io/part-of": "reference"}
MARKERS = "/run/nvidia/validations"
_HOST_PATHS = {"run-nvidia": "/run/nvidia", "cdi": "/var/run/cdi", "kubelet": "/var/lib/kubelet"}
_POD_FIELDS = {"NODE_NAME": "spec.nodeName", "OPERATOR_NAMESPACE": "metadata.namespace"}


def image(section: Object, suffix: str = "") -> str:
    if not section.get("version") and "accepts-empty-version" not in DEFECTS:
        raise Refusal(f"the image {section.get('image')} has no version")
    if not (section.get("repository") and section.get("image")):
        raise Refusal("an operand has no repository or no image")
    return f"{section['repository']}/{section['image']}:{section.get('version') or 'latest'}{suffix}"


def is_on(spec: Object, block: str, by_default: bool = True) -> bool:
    return block in spec and bool(spec[block].get("enabled", by_default))


def variables_of(block: Mapping[str, Any]) -> dict[str, str]:
    return {variable["name"]: variable.get("value", "") for variable in block.get("env", [])}


def container(
    name: str,
    image: str,
    command: Sequence[str],
    env: Mapping[str, str] = {},
    block: Mapping[str, Any] = {},
    **fields: object,
) -> Object:
    """`block` is the part of the resource that configures it."""
    mounts: list[Object] = [{"name": volume, "mountPath": path} for volume, path in _HOST_PATHS.items()]
    mounts[0]["mountPropagation"] = "Bidirectional"
    variables: Object = {key: {"valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in _POD_FIELDS.items()}
    variables |= {key: {"value": value} for key, value in (variables_of(block) | dict(env)).items()}
    return {
        "name": name,
        "image": image,
        "imagePullPolicy": block.get("imagePullPolicy", "IfNotPresent"),
        "command": command,
        "env": [{"name": key, **source} for key, source in variables.items()],
        **({"resources": block["resources"]} if block.get("resources") else {}),
        "securityContext": {"privileged": True},
        "volumeMounts": mounts,
        **fields,
    }


def pull_secrets(*blocks: Object) -> Object:
    names = dict.fromkeys(name for block in blocks for name in block.get("imagePullSecrets", []))
    return {"imagePullSecrets": [{"name": name} for name in names]} if names else {}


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


def with_pod_settings(settings: Object, manifests: list[Object]) -> list[Object]:
    """Give the workloads the user's labels, annotations and tolerations. The operator's own labels win."""
    for template in (manifest["spec"]["template"] for manifest in manifests if "template" in manifest["spec"]):
        for key in ("labels", "annotations"):
            if settings.get(key):
                template["metadata"][key] = settings[key] | template["metadata"].get(key, {})
        if settings.get("tolerations"):
            template["spec"]["tolerations"] = settings["tolerations"]
    return manifests
