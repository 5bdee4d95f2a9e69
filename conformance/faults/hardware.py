"""Faults in the kernel and on the bus of every GPU node."""

from conformance.clusters.gpu_node import control_kernel
from conformance.faults.containers import signal_main_container
from conformance.faults.fault import Fault
from conformance.faults.undo import command_kernel
from conformance.targets.installation import Installation
from conformance.targets.nodes import nodes_report
from conformance.timeline.checks import Check


class _KernelFault(Fault):
    def __init__(self, operator: Installation, title: str, breaking: str, healing: str) -> None:
        super().__init__(operator.cluster, operator.timeline, title, command_kernel(operator.cluster.nodes, healing))
        self._operator, self._breaking = operator, breaking

    def _break(self) -> None:
        for node in self.cluster.nodes:
            control_kernel(self.cluster, node, self._breaking)

    def _is_unloaded(self) -> Check:
        return nodes_report(self.cluster, "the nvidia module is not loaded", loaded=False)


class ModuleUnloaded(_KernelFault):
    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the nvidia module is unloaded", "unload", "load")

    def apply(self) -> Check:
        self._break()
        return self._is_unloaded()


class GpusVanish(_KernelFault):
    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the GPUs vanish", "vanish", "reappear")

    def apply(self) -> Check:
        self._break()
        return nodes_report(self.cluster, "no GPU is on the bus", gpus=0)


class DriverRestart(_KernelFault):
    """Restarts the driver container in its pod. The new one finishes loading the module when the fault ends."""

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the driver container restarts in place", "hold", "release")

    def apply(self) -> Check:
        driver = self._operator.driver.operand
        restarted = driver.is_restarted()
        self._break()
        signal_main_container(driver, "SIGTERM")
        return restarted & self._is_unloaded()
