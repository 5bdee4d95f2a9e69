"""The operands of a ClusterPolicy: how their pods are told, and where they belong."""

from collections.abc import Mapping
from typing import NamedTuple

from conformance.gpus.machines import CONTAINER, PASSTHROUGH, VGPU
from conformance.targets.nvidia.driver import DRIVER_LABELS


class OperandRow(NamedTuple):
    title: str
    labels: Mapping[str, str]  # of its pods
    block: str  # of the spec, which switches it. Without one it is always on
    deploy: str  # the end of the label with which an administrator keeps it off a node
    workloads: tuple[str, ...] = (CONTAINER,)
    mode: str = ""  # of sandbox workloads
    node_label: str = ""  # that has to be true
    needs_module: bool = False  # to start


def _app(name: str) -> dict[str, str]:
    return {"app": name}


_MACHINES = (PASSTHROUGH, VGPU)
OPERAND_TABLE = {
    "driver": OperandRow("the driver", DRIVER_LABELS, "driver", "driver"),
    "toolkit": OperandRow("the toolkit", _app("nvidia-container-toolkit-daemonset"), "toolkit", "container-toolkit"),
    "validator": OperandRow("the validator", _app("nvidia-operator-validator"), "", "operator-validator"),
    "device-plugin": OperandRow(
        "the device plugin", _app("nvidia-device-plugin-daemonset"), "devicePlugin", "device-plugin", needs_module=True
    ),
    "feature-discovery": OperandRow(
        "feature discovery", _app("gpu-feature-discovery"), "gfd", "gpu-feature-discovery", needs_module=True
    ),
    "hostengine": OperandRow("the hostengine", _app("nvidia-dcgm"), "dcgm", "dcgm", needs_module=True),
    "exporter": OperandRow(
        "the exporter", _app("nvidia-dcgm-exporter"), "dcgmExporter", "dcgm-exporter", needs_module=True
    ),
    "status-exporter": OperandRow(
        "the status exporter", _app("nvidia-node-status-exporter"), "nodeStatusExporter", "node-status-exporter"
    ),
    "mig-manager": OperandRow(
        "the MIG manager",
        _app("nvidia-mig-manager"),
        "migManager",
        "mig-manager",
        node_label="nvidia.com/mig.capable",
        needs_module=True,
    ),
    "mps-daemon": OperandRow(
        "the MPS daemon",
        _app("nvidia-device-plugin-mps-control-daemon"),
        "devicePlugin",
        "device-plugin",
        node_label="nvidia.com/mps.capable",
        needs_module=True,
    ),
    "vfio-manager": OperandRow(
        "the VFIO manager", {"name": "nvidia-vfio-manager"}, "vfioManager", "vfio-manager", (PASSTHROUGH,)
    ),
    "vgpu-manager": OperandRow(
        "the vGPU manager", _app("nvidia-vgpu-manager-daemonset"), "vgpuManager", "vgpu-manager", (VGPU,)
    ),
    "vgpu-device-manager": OperandRow(
        "the vGPU device manager",
        _app("nvidia-vgpu-device-manager"),
        "vgpuDeviceManager",
        "vgpu-device-manager",
        (VGPU,),
    ),
    "sandbox-validator": OperandRow(
        "the sandbox validator", _app("nvidia-sandbox-validator"), "", "sandbox-validator", _MACHINES
    ),
    "sandbox-device-plugin": OperandRow(
        "KubeVirt's device plugin",
        _app("nvidia-sandbox-device-plugin-daemonset"),
        "sandboxDevicePlugin",
        "sandbox-device-plugin",
        _MACHINES,
        "kubevirt",
    ),
    "kata-device-plugin": OperandRow(
        "Kata's device plugin",
        _app("nvidia-kata-sandbox-device-plugin-daemonset"),
        "kataSandboxDevicePlugin",
        "kata-sandbox-device-plugin",
        (PASSTHROUGH,),
        "kata",
    ),
    "cc-manager": OperandRow(
        "the CC manager", {"name": "nvidia-cc-manager"}, "ccManager", "cc-manager", _MACHINES, "kata"
    ),
}
