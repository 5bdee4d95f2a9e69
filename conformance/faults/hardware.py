"""Faults in the kernel and on the bus of every GPU node."""

from conformance.clusters.capabilities import Capability
from conformance.clusters.gpu_node import control_kernel
from conformance.faults.containers import signal_main_container
from conformance.faults.fault import Fault
from conformance.faults.undo import command_kernel
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.nodes import nodes_report
from conformance.timeline.checks import Check

_DAY = 86_400


class _KernelFault(Fault):
    needs: tuple[Capability, ...] = (Capability.NODE_SHELL,)

    def __init__(self, operator: Installation, title: str, breaking: str, healing: str) -> None:
        step = command_kernel(operator.cluster.nodes, healing) | {"applied": breaking}
        super().__init__(operator.cluster, operator.timeline, title, step)
        self._operator, self._breaking = operator, breaking

    def _break(self) -> None:
        for node in self.cluster.nodes:
            control_kernel(self.cluster, node, self._breaking)

    def _is_unloaded(self) -> Check:
        return nodes_report(self.cluster, "the nvidia module is not loaded", loaded=False)


class ModuleUnloaded(_KernelFault, operation="unload-module"):
    """Unloads the nvidia module on every node."""

    may_cost_gpus = True
    suspends = ("status-truth/*-without-module", "upgrade-limits/unloaded-in-use")

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the nvidia module is unloaded", "unload", "load")

    def apply(self) -> Check:
        self._break()
        return self._is_unloaded()


class GpusVanish(_KernelFault, operation="remove-gpus"):
    """Takes all GPUs off the bus."""

    may_cost_gpus = True

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the GPUs vanish", "vanish", "reappear")

    def apply(self) -> Check:
        self._break()
        return nodes_report(self.cluster, "no GPU is on the bus", gpus=0)


class _DriverSetting(_KernelFault):
    """Changes how the mock driver behaves, for drivers that start while the fault lasts."""

    needs = (Capability.MOCK_NODES,)

    def __init__(self, operator: Installation, title: str, name: str, value: str) -> None:
        super().__init__(operator, title, f"set {name} {value}", f"set {name}")
        self._setting = {name: value}

    def apply(self) -> Check:
        self._break()
        return nodes_report(self.cluster, "the nodes will treat the next driver so", **self._setting)


class SlowDriver(_DriverSetting, operation="slow-driver"):
    """The next driver answers nvidia-smi that many seconds before the kernel lists its module."""

    def __init__(self, operator: Installation, seconds: float = 5) -> None:
        if not (type(seconds) in (int, float) and 0 < seconds < _DAY):
            raise ValueError(f"seconds is {seconds!r}; make it a number between 0 and {_DAY}")
        super().__init__(operator, f"a driver takes {seconds:g} s to load", "slow", str(seconds))


class DriverNeverLoads(_DriverSetting, operation="break-driver"):
    """The next driver hangs, or crashes, before it loads."""

    def __init__(self, operator: Installation, crashes: bool = False) -> None:
        title = f"a driver {'crashes' if crashes else 'hangs'} before it loads"
        super().__init__(operator, title, "broken" if crashes else "held", "yes")


class DriverRestart(_KernelFault, operation="restart-driver"):
    """Restarts the driver container in its pod. The new one finishes loading the module when the fault ends."""

    suspends = ModuleUnloaded.suspends

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the driver container restarts in place", "set held yes", "set held")

    def apply(self) -> Check:
        driver = self._operator.driver.operand
        restarted = driver.is_restarted()
        self._break()
        for node in self.cluster.nodes:  # the driver would leave a module that is in use
            control_kernel(self.cluster, node, "unload")
        signal_main_container(driver, "SIGTERM")
        return restarted & self._is_unloaded()
