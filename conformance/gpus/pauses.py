"""How a manager keeps other operands off its node for a while: it changes the labels that they select."""

from collections.abc import Mapping
from typing import NamedTuple

DEPLOY = "nvidia.com/gpu.deploy."


class Pause(NamedTuple):
    mark: str
    operands: tuple[str, ...]

    def begun(self, labels: Mapping[str, str]) -> dict[str, str]:
        """The labels to set. A pause of another manager stays in them."""
        return {
            key: self.mark if value == "true" else value if self.mark in value else f"{value}_{self.mark}"
            for key, value in self._own(labels).items()
            if value not in ("", "false")
        }

    def ended(self, labels: Mapping[str, str]) -> dict[str, str]:
        paused = {key: value.split("_") for key, value in self._own(labels).items() if self.mark in value}
        return {key: "_".join(mark for mark in marks if mark != self.mark) or "true" for key, marks in paused.items()}

    def _own(self, labels: Mapping[str, str]) -> dict[str, str]:
        return {DEPLOY + operand: labels[DEPLOY + operand] for operand in self.operands if DEPLOY + operand in labels}


_MONITORS = ("device-plugin", "gpu-feature-discovery", "dcgm", "dcgm-exporter", "client")
_SANDBOX = ("sandbox-validator", "sandbox-device-plugin")
_OF_DRA = ("dra-validator", "dcgm-dra", "dcgm-exporter-dra")
FOR_A_DRIVER = Pause(
    "paused-for-driver-upgrade",
    (*_MONITORS, *_SANDBOX, *_OF_DRA, "operator-validator", "container-toolkit", "mig-manager", "vgpu-device-manager"),
)
# Before v0.12.0 it pauses its operands even without a module, and only that makes a sandbox validator look again.
PAUSES_WITHOUT_A_MODULE = "PAUSES_WITHOUT_A_MODULE"  # the variable that says so
OF_SANDBOXES = Pause(FOR_A_DRIVER.mark, (*_SANDBOX, "vgpu-device-manager"))
# It goes last, since pods with claims cannot end without it.
OF_THE_DRA_PLUGIN = Pause(FOR_A_DRIVER.mark, ("dra-driver",))
FOR_MIG = Pause("paused-for-mig-change", _MONITORS)
FOR_VGPU = Pause("paused-for-vgpu-change", _SANDBOX)
FOR_CC = Pause("paused-for-cc-mode-change", (*_SANDBOX, "vfio-manager", "vgpu-manager", "vgpu-device-manager"))
