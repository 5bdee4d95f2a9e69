"""Every fault as an action. Each returns once it has taken effect, and lasts until `heal`."""

from typing import Any

from conformance import faults
from conformance.chaos.session import current
from conformance.clusters.api import Kind
from conformance.targets.dra import Ports
from conformance.targets.setups import DRIVER_SECRET


def heal(action: str = "") -> None:
    """The rollback: end the faults of one action, or all of them, the latest first. It is safe to repeat."""
    if action and action not in FAULT_ACTIONS:
        raise ValueError(f"there is no fault {action!r}; use one of {', '.join(FAULT_ACTIONS)}")
    current().heal(action)


def unload_module() -> None:
    _begin("unload_module", faults.ModuleUnloaded(current().operator))


def remove_gpus() -> None:
    _begin("remove_gpus", faults.GpusVanish(current().operator))


def restart_driver() -> None:
    _begin("restart_driver", faults.DriverRestart(current().operator))


def lose_gpu(gpu: int = 0) -> None:
    _begin("lose_gpu", faults.GpuLost(current().operator, gpu))


def report_xid(xid: int = 79, gpu: int = 0) -> None:
    _begin("report_xid", faults.XidEvent(current().operator, xid, gpu))


def corrupt_memory(gpu: int = 0) -> None:
    _begin("corrupt_memory", faults.UncorrectableEcc(current().operator, gpu))


def fail_nvml_call(call: str, error: int, gpu: int | None = None) -> None:
    _begin("fail_nvml_call", faults.FailingNvmlCall(current().operator, call, error, gpu))


def hang_nvml_call(call: str, gpu: int | None = None) -> None:
    _begin("hang_nvml_call", faults.HungNvmlCall(current().operator, call, gpu))


def mismatch_driver_version() -> None:
    _begin("mismatch_driver_version", faults.DriverVersionMismatch(current().operator))


def kill_container(operand: str) -> None:
    _begin("kill_container", faults.KilledContainer(current().operand(operand)))


def terminate_container(operand: str) -> None:
    _begin("terminate_container", faults.TerminatedContainer(current().operand(operand)))


def refuse_writes(operand: str, api_version: str, plural: str) -> None:
    _begin("refuse_writes", faults.RefusedWrites(current().operand(operand), Kind(plural, api_version, plural)))


def delete_pod(operand: str) -> None:
    _begin("delete_pod", faults.DeletedPod(current().operand(operand)))


def name_missing_secret(name: str = DRIVER_SECRET) -> None:
    current().resource("NVIDIADriver")
    _begin("name_missing_secret", faults.MissingSecret(current().operator.driver, name))


def supply_missing_secret() -> None:
    missing = [fault for _, fault in current().faults if isinstance(fault, faults.MissingSecret)]
    if not missing:
        raise ValueError("no Secret is missing; call name_missing_secret first")
    missing[-1].supply()


def delete_secret(name: str = DRIVER_SECRET) -> None:
    _begin("delete_secret", faults.DeletedSecret(current().operator.driver, name))


def collide_ports(gpus: int | None = None, compute_domains: int | None = None) -> None:
    current().resource("GPUCluster")
    _begin("collide_ports", faults.CollidingPorts(current().operator.dra, Ports(gpus, compute_domains)))


def edit_spec(kind: str, change: dict[str, Any]) -> None:
    _begin("edit_spec", faults.SpecEdit(current().resource(kind), change, f"{kind} has other {', '.join(change)}"))


def add_inert_node_label() -> None:
    _begin("add_inert_node_label", faults.InertNodeLabel(current().operator))


def _begin(action: str, fault: faults.Fault) -> None:
    current().faults.append((action, fault.__enter__()))


FAULT_ACTIONS = (
    *("unload_module", "remove_gpus", "restart_driver", "kill_container", "delete_pod", "name_missing_secret"),
    *("delete_secret", "collide_ports", "edit_spec", "add_inert_node_label"),
    *("lose_gpu", "report_xid", "corrupt_memory", "fail_nvml_call", "hang_nvml_call", "mismatch_driver_version"),
    *("terminate_container", "refuse_writes"),
)
