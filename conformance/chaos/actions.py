"""Every fault as an action. Each returns once it has taken effect, and lasts until `heal`."""

from typing import Any

from conformance import faults
from conformance.chaos.session import current
from conformance.kube.api import Kind
from conformance.oracles.inventory import kind_named
from conformance.targets.nvidia.dra import Ports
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


def pause_container(operand: str) -> None:
    _begin("pause_container", faults.PausedContainer(current().operand(operand)))


def revoke_permission(operand: str, verb: str, api_version: str, plural: str) -> None:
    kind = Kind(plural, api_version, plural)
    _begin("revoke_permission", faults.RevokedPermission(current().operand(operand), verb, kind))


def delete_object(kind: str, name: str) -> None:
    _begin("delete_object", faults.DeletedObject(current().operator, kind_named(kind), name))


def edit_object(kind: str, name: str, change: dict[str, Any]) -> None:
    _begin("edit_object", faults.EditedObject(current().operator, kind_named(kind), name, change))


def add_driver(name: str, spec: dict[str, Any] | None = None) -> None:
    _begin("add_driver", faults.ExtraDriver(current().operator, name, spec or {}))


def withhold_image(kind: str, block: str = "") -> None:
    _begin("withhold_image", faults.UnpullableImage(current().resource(kind), block))


def slow_driver(seconds: float = 5) -> None:
    _begin("slow_driver", faults.SlowDriver(current().operator, seconds))


def break_driver(crashes: bool = False) -> None:
    _begin("break_driver", faults.DriverNeverLoads(current().operator, crashes))


def block_drain(labels: dict[str, str], namespace: str = "default") -> None:
    _begin("block_drain", faults.BlockedDrain(current().operator, labels, namespace))


def restart_kubelet(node: int = 0) -> None:
    _begin("restart_kubelet", faults.KubeletRestart(current().operator, node))


def reboot_node(node: int = 0) -> None:
    _begin("reboot_node", faults.NodeReboot(current().operator, node))


def cut_off_node(node: int = 0) -> None:
    _begin("cut_off_node", faults.NodeCutOff(current().operator, node))


def taint_node(key: str = "maintenance", effect: str = "NoSchedule", node: int = 0) -> None:
    _begin("taint_node", faults.TaintedNode(current().operator, key, effect, node))


def relabel_node(labels: dict[str, str | None], node: int = 0) -> None:
    _begin("relabel_node", faults.RelabelledNode(current().operator, labels, node))


def remove_node(node: int = 0) -> None:
    _begin("remove_node", faults.RemovedNode(current().operator, node))


def add_node() -> None:
    _begin("add_node", faults.AddedNode(current().operator))


def kill_pod(operand: str, nodes: list[str] | None = None) -> None:
    _begin("kill_pod", faults.KilledPod(current().operand(operand), nodes))


def restart_container(operand: str, nodes: list[str] | None = None) -> None:
    _begin("restart_container", faults.RestartedContainer(current().operand(operand), nodes))


def add_driver_without_secret() -> None:
    current().resource("NVIDIADriver")
    _begin("add_driver_without_secret", faults.DriverWithoutSecret(current().operator))


def _begin(action: str, fault: faults.Fault) -> None:
    current().faults.append((action, fault.__enter__()))


FAULT_ACTIONS = (
    *("unload_module", "remove_gpus", "restart_driver", "kill_container", "delete_pod", "name_missing_secret"),
    *("delete_secret", "collide_ports", "edit_spec", "add_inert_node_label"),
    *("lose_gpu", "report_xid", "corrupt_memory", "fail_nvml_call", "hang_nvml_call", "mismatch_driver_version"),
    *("terminate_container", "refuse_writes", "pause_container", "revoke_permission", "delete_object", "edit_object"),
    *("add_driver", "withhold_image", "slow_driver", "break_driver", "block_drain", "restart_kubelet", "reboot_node"),
    *("cut_off_node", "taint_node", "relabel_node", "remove_node", "add_node", "kill_pod", "restart_container"),
    "add_driver_without_secret",
)
