"""The node labels that place each operand. They are used only beside a manager that pauses operands through them."""

from conformance.gpus.machines import CONTAINER, PASSTHROUGH, VGPU, WORKLOAD_LABEL, WORKLOADS
from conformance.gpus.pauses import DEPLOY
from mocks.operands.kube import Kube, Object
from mocks.operator.pods import is_on, select

_MIG_MANAGER = DEPLOY + "mig-manager"
_OPERANDS = {  # by DaemonSet, the end of its label and its workloads
    "nvidia-driver-daemonset": ("driver", CONTAINER),
    "nvidia-container-toolkit-daemonset": ("container-toolkit", CONTAINER),
    "nvidia-operator-validator": ("operator-validator", CONTAINER),
    "nvidia-device-plugin-daemonset": ("device-plugin", CONTAINER),
    "nvidia-device-plugin-mps-control-daemon": ("device-plugin", CONTAINER),
    "gpu-feature-discovery": ("gpu-feature-discovery", CONTAINER),
    "nvidia-dcgm": ("dcgm", CONTAINER),
    "nvidia-dcgm-exporter": ("dcgm-exporter", CONTAINER),
    "nvidia-mig-manager": ("mig-manager", CONTAINER),
    "nvidia-vfio-manager": ("vfio-manager", PASSTHROUGH),
    "nvidia-kata-sandbox-device-plugin-daemonset": ("kata-sandbox-device-plugin", PASSTHROUGH),
    "nvidia-vgpu-manager-daemonset": ("vgpu-manager", VGPU),
    "nvidia-vgpu-device-manager": ("vgpu-device-manager", VGPU),
    "nvidia-sandbox-validator": ("sandbox-validator", PASSTHROUGH, VGPU),
    "nvidia-sandbox-device-plugin-daemonset": ("sandbox-device-plugin", PASSTHROUGH, VGPU),
    "nvidia-cc-manager": ("cc-manager", PASSTHROUGH, VGPU),
}


def _has_managers(spec: Object) -> bool:
    return any(is_on(spec, block, by_default=False) for block in ("migManager", "sandboxWorkloads"))


def select_by_deploy_labels(spec: Object, manifests: list[Object]) -> None:
    for manifest in manifests if _has_managers(spec) else ():
        if manifest["kind"] == "DaemonSet":
            select(manifest, DEPLOY + _OPERANDS[manifest["metadata"]["name"]][0])


def set_deploy_labels(kube: Kube, spec: Object, nodes: list[Object]) -> None:
    """A label that is wanted keeps its value, which a manager or an administrator may have changed."""
    sandbox = spec["sandboxWorkloads"] if is_on(spec, "sandboxWorkloads", by_default=False) else {}
    for metadata in (node["metadata"] for node in nodes):
        labels = metadata["labels"]
        named = (labels.get(WORKLOAD_LABEL), sandbox.get("defaultWorkload")) if sandbox else ()
        workload = next((name for name in named if name in WORKLOADS), CONTAINER)
        wanted = {DEPLOY + end: _has_managers(spec) and workload in own for end, *own in _OPERANDS.values()}
        # Feature discovery takes its labels along when the MIG manager pauses it, so this one must outlast them.
        wanted[_MIG_MANAGER] &= _MIG_MANAGER in labels or labels.get("nvidia.com/mig.capable") == "true"
        if changes := {key: "true" if is_due else None for key, is_due in wanted.items() if is_due != (key in labels)}:
            kube.merge(f"/api/v1/nodes/{metadata['name']}", {"metadata": {"labels": changes}})
