"""Faults that programs meet through NVML. Each hits one GPU, by its index, on every node."""

import json
import secrets

from conformance.clusters.capabilities import Capability
from conformance.clusters.gpu_node import control_kernel
from conformance.clusters.pool_members import gpus_of
from conformance.faults.fault import Fault
from conformance.faults.undo import command_kernel
from conformance.images.nvml import nvml_calls
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.nodes import nodes_have_fault
from conformance.timeline.checks import Check

Row = dict[str, object]  # of the GPU table
_GPU_IS_LOST, _VERSION_MISMATCH = 15, 18
_DOUBLE_BIT_ECC, _CRITICAL_XID = 2, 8
_DOUBLE_BIT_XID = 48


class _NvmlFault(Fault):
    needs: tuple[Capability, ...] = (Capability.NODE_SHELL,)
    may_cost_gpus = True

    def __init__(self, operator: Installation, title: str, gpu: int | None, *rows: Row) -> None:
        count = min(gpus_of(operator.cluster, node) for node in operator.cluster.nodes)
        if gpu is not None and gpu not in range(count):
            raise ValueError(f"there is no GPU {gpu!r}; give an index from 0 to {count - 1}")
        self._request = {"name": secrets.token_hex(4), "gpu": gpu, "rows": rows}
        heal = command_kernel(operator.cluster.nodes, f"heal {self._request['name']}")
        super().__init__(operator.cluster, operator.timeline, title, heal)

    def apply(self) -> Check:
        for node in self.cluster.nodes:
            control_kernel(self.cluster, node, "inject", json.dumps(self._request))
        return nodes_have_fault(self.cluster, str(self._request["name"]))


class GpuLost(_NvmlFault, operation="lose-gpu"):
    """One GPU is still counted, but every NVML call about it fails."""

    def __init__(self, operator: Installation, gpu: int = 0) -> None:
        super().__init__(operator, f"GPU {gpu} is lost", gpu, {"kind": "fault", "result": _GPU_IS_LOST})


class XidEvent(_NvmlFault, operation="report-xid"):
    """One GPU reports an Xid, once."""

    needs = (Capability.NODE_SHELL, Capability.XID_EVENTS)

    def __init__(self, operator: Installation, xid: int = 79, gpu: int = 0) -> None:
        super().__init__(operator, f"GPU {gpu} reports Xid {xid}", gpu, _event(_CRITICAL_XID, _positive(xid, "xid")))


class UncorrectableEcc(_NvmlFault, operation="corrupt-memory"):
    """One GPU counts a double-bit ECC error, with its event and Xid 48."""

    def __init__(self, operator: Installation, gpu: int = 0) -> None:
        events = _event(_DOUBLE_BIT_ECC, 0), _event(_CRITICAL_XID, _DOUBLE_BIT_XID)
        super().__init__(operator, f"GPU {gpu} has an uncorrectable ECC error", gpu, *events)


class FailingNvmlCall(_NvmlFault, operation="fail-nvml-call"):
    """An NVML call returns this error number."""

    needs = (Capability.NODE_SHELL, Capability.FAILING_CALLS)

    def __init__(self, operator: Installation, call: str, error: int, gpu: int | None = None) -> None:
        row = _about(call, gpu) | {"result": _positive(error, "error")}
        super().__init__(operator, f"{call} returns the error {error}", gpu, row)


class HungNvmlCall(_NvmlFault, operation="hang-nvml-call"):
    """An NVML call does not return."""

    needs = (Capability.NODE_SHELL, Capability.HUNG_CALLS)

    def __init__(self, operator: Installation, call: str, gpu: int | None = None) -> None:
        super().__init__(operator, f"{call} hangs", gpu, _about(call, gpu))


class DriverVersionMismatch(_NvmlFault, operation="mismatch-driver-version"):
    """The driver and its library differ in version. Programs that have initialised NVML go on working."""

    needs = (Capability.NODE_SHELL, Capability.VERSION_MISMATCH)

    def __init__(self, operator: Installation) -> None:
        row = _about("nvmlInit", None) | {"result": _VERSION_MISMATCH}
        super().__init__(operator, "the driver and its library differ in version", None, row)


def _event(event_type: int, data: int) -> Row:
    return {"kind": "event", "type": event_type, "data": data}


def _about(call: str, gpu: int | None) -> Row:
    if call not in nvml_calls():
        raise ValueError(f"NVML has no call {call!r}; give a name such as nvmlDeviceGetUUID")
    name = call.partition("_")[0].replace("nvmlInitWithFlags", "nvmlInit")
    if gpu is not None and (name == "nvmlDeviceGetCount" or not name.startswith("nvmlDevice")):
        raise ValueError(f"{call} is not about one GPU; leave out gpu")
    return {"kind": "fault", "call": name}


def _positive(number: int, name: str) -> int:
    if type(number) is not int or not 0 < number < 2**31:
        raise ValueError(f"{name} is {number!r}; make it a whole number above 0")
    return number
