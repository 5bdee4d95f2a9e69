"""Building blocks of the operands' manifests."""

from collections.abc import Mapping, Sequence
from typing import Any

from mocks.operands.kube import Object
from mocks.operator.settings import DEFECTS, VALIDATOR_IMAGE, Refusal

GPU_NODE_LABEL = "nvidia.com/gpu.present"
SHARED_LABELS = {"app.kubernetes.io/part-of": "reference"}
MARKERS = "/run/nvidia/validations"
TOOLKIT_READY = f"test -f {MARKERS}/toolkit-ready"
_VOLUMES = {  # each with its path on the node, and that in a container
    "run-nvidia": ("/run/nvidia", "/run/nvidia"),
    "cdi": ("/var/run/cdi", "/var/run/cdi"),
    "kubelet": ("/var/lib/kubelet", "/var/lib/kubelet"),
    "root": ("/", "/host"),
    "driver-root": ("/run/nvidia/driver", "/driver-root"),
    "sys": ("/sys", "/sys"),
    "os-release": ("/etc/os-release", "/host-etc/os-release"),
    "features": ("/etc/kubernetes/node-feature-discovery/features.d",) * 2,
    "mellanox": ("/run/mellanox/drivers", "/run/mellanox/drivers"),
    "mps": ("/run/nvidia/mps", "/mps"),
    "mps-memory": ("/run/nvidia/mps/shm", "/dev/shm"),
    "vfio": ("/dev/vfio", "/dev/vfio"),
}
_USUAL_VOLUMES = ("run-nvidia", "cdi", "kubelet", "root")
_PROPAGATIONS = {
    "run-nvidia": "Bidirectional",
    "mps": "Bidirectional",
    "root": "HostToContainer",
    "driver-root": "HostToContainer",
}
_POD_FIELDS = {"NODE_NAME": "spec.nodeName", "OPERATOR_NAMESPACE": "metadata.namespace"}


def image(section: Object, suffix: str = "") -> str:
    if not section.get("version") and "accepts-empty-version" not in DEFECTS:
        raise Refusal(f"the image {section.get('image')} has no version")
    if not (section.get("repository") and section.get("image")):
        raise Refusal("an operand has no repository or no image")
    return f"{section['repository']}/{section['image']}:{section.get('version') or 'latest'}{suffix}"


def stand_in(role: str) -> str:
    """The image of an operand whose block names none. It is found beside the validator's."""
    return VALIDATOR_IMAGE.replace("/validator:", f"/{role}:")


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
    volumes: Sequence[str] = (),
    **fields: Any,
) -> Object:
    """`block` is the part of the resource that configures it."""
    mounts: list[Object] = [
        {"name": volume, "mountPath": _VOLUMES[volume][1], "mountPropagation": _PROPAGATIONS.get(volume, "None")}
        for volume in (*_USUAL_VOLUMES, *volumes)
    ]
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


def idler() -> Object:
    return container("validator", VALIDATOR_IMAGE, ["sh", "-c", "trap exit TERM; sleep infinity & wait"])


def validation(component: str, more: Mapping[str, str] = {}) -> Object:
    env = {"COMPONENT": component, "NVIDIA_VISIBLE_DEVICES": "all" if component == "toolkit" else "void", **more}
    return container(f"{component}-validation", VALIDATOR_IMAGE, ["nvidia-validator"], env)


def gate(condition: str) -> Object:
    return container("gate", VALIDATOR_IMAGE, ["sh", "-c", f"trap exit TERM; until {condition}; do sleep 1; done"])


def on_the_driver(program: str) -> list[str]:
    """The command for a program that has to know where the validator found the driver."""
    return ["sh", "-c", f"set -a; . {MARKERS}/driver-ready; exec {program}"]


def daemon_set(
    name: str, containers: Sequence[Object], init: Sequence[Object] = (), label: str = "app", **pod_fields: object
) -> Object:
    mounted = {mount["name"] for box in (*init, *containers) for mount in box["volumeMounts"]}
    volumes = [
        {"name": key, "hostPath": {"path": path, "type": "File" if key == "os-release" else "DirectoryOrCreate"}}
        for key, (path, _) in _VOLUMES.items()
        if key in mounted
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
        "selector": {"matchLabels": {label: name}},
        "template": {"metadata": {"labels": {"app": name, label: name, **SHARED_LABELS}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec}


def pod_of(manifest: Object) -> Object:
    pod: Object = manifest["spec"]["template"]["spec"]
    return pod


def select(manifest: Object, label: str) -> Object:
    """Keep a DaemonSet to the nodes on which that label is true."""
    pod_of(manifest)["nodeSelector"] |= {label: "true"}
    return manifest


def mount(manifest: Object, path: str, source: Object, boxes: Sequence[Object]) -> None:
    """Add a volume for some containers of a DaemonSet."""
    name = path.strip("/").replace("/", "-")
    pod_of(manifest)["volumes"].append({"name": name, **source})
    for box in boxes:
        box["volumeMounts"].append({"name": name, "mountPath": path})


def with_pod_settings(settings: Object, manifests: list[Object]) -> list[Object]:
    """Give the workloads the user's labels, annotations and tolerations. The operator's own labels win."""
    for template in (manifest["spec"]["template"] for manifest in manifests if "template" in manifest["spec"]):
        for key in ("labels", "annotations"):
            if settings.get(key):
                template["metadata"][key] = settings[key] | template["metadata"].get(key, {})
        if settings.get("tolerations"):
            template["spec"]["tolerations"] = settings["tolerations"]
    return manifests
