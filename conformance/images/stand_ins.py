"""The images of the stand-ins, one for each role that needs a real GPU."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from conformance.images.base import base_image, launcher
from conformance.images.nvml import driver_files
from conformance.images.oci import Image, layer
from conformance.programs.architecture import Architecture

_ALL_GPUS = {"NVIDIA_VISIBLE_DEVICES": "all"}
_HELPERS = {  # what charts and real programs expect to find beside them
    "usr/bin/lsmod": "#!/bin/sh\necho 'Module Size Used by'\ncut -d' ' -f1-3 /proc/modules\n",
    "usr/bin/mount": "#!/bin/sh\necho 'this image cannot mount' >&2\nexit 1\n",  # looked up at start, but not run
    "usr/bin/kubelet-plugin-prestart.sh": "#!/bin/sh\n",
    "usr/bin/nvidia-cdi-hook": launcher("mocks.node.cdi_hook"),
    "usr/bin/vectorAdd": "#!/bin/sh\nexec nvidia-smi -L\n",
}


@dataclass(frozen=True)
class _Recipe:
    programs: Mapping[str, str]  # from the upstream program's name to our module; the first is the entry point
    environment: Mapping[str, str] = field(default_factory=dict)


_RECIPES = {
    "driver": _Recipe({"nvidia-driver": "driver"}),
    "driver-manager": _Recipe({"driver-manager": "driver_manager"}),
    "toolkit": _Recipe({"nvidia-toolkit": "toolkit"}),
    "validator": _Recipe({"nvidia-validator": "validator"}),
    "device-plugin": _Recipe({"nvidia-device-plugin": "device_plugin"}, _ALL_GPUS),
    "feature-discovery": _Recipe({"gpu-feature-discovery": "feature_discovery"}, _ALL_GPUS),
    "hostengine": _Recipe({"nv-hostengine": "hostengine", "dcgmi": "dcgmi"}, _ALL_GPUS),
    "exporter": _Recipe({"dcgm-exporter": "exporter"}, _ALL_GPUS),
    "dra-driver": _Recipe(
        {
            "gpu-kubelet-plugin": "dra_plugin gpu.nvidia.com",
            "compute-domain-kubelet-plugin": "dra_plugin compute-domain.nvidia.com",
            "compute-domain-controller": "compute_domain_controller",
        }
    ),
}


def stand_in_image(
    role: str, reference: str, architecture: Architecture, real_files: Mapping[str, Path | str] = {}
) -> Image:
    recipe = _RECIPES[role]
    files: dict[str, Path | str] = {"usr": driver_files(architecture) / "usr"} if role == "driver" else {}
    files |= {f"usr/bin/{name}": launcher(f"mocks.operands.{module}") for name, module in recipe.programs.items()}
    files |= {**_HELPERS, **real_files}
    return base_image(reference, architecture, layer(role, files), [*recipe.programs][:1], recipe.environment)
