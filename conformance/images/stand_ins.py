"""The images of the stand-ins, one for each role that needs a real GPU."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from conformance.images.base import base_image, launcher, native_launcher
from conformance.images.nvml import driver_files
from conformance.images.oci import REPOSITORY, Image, layer
from conformance.programs.architecture import Architecture

_ALL_GPUS = {"NVIDIA_VISIBLE_DEVICES": "all"}
_HELPERS = {  # what charts and real programs expect to find beside them
    "usr/bin/lsmod": "#!/bin/sh\necho 'Module Size Used by'\ncut -d' ' -f1-3 /proc/modules\n",
    "usr/bin/mount": "#!/bin/sh\necho 'this image cannot mount' >&2\nexit 1\n",  # looked up at start, but not run
    "usr/bin/kubelet-plugin-prestart.sh": "#!/bin/sh\n",
    "usr/bin/nvidia-cdi-hook": launcher("mocks.node.cdi_hook"),
    "usr/bin/vectorAdd": "#!/bin/sh\nexec nvidia-smi -L\n",
}
_SIGNALLED = ("nvidia-device-plugin", "gpu-feature-discovery", "mps-control-daemon")  # so they must keep their names
_OF_THE_PLUGINS_IMAGE = {
    "config-manager": "config_manager",
    "mps-control-daemon": "mps",
    "nvidia-cuda-mps-control": "mps ask",
}
_OF_THE_MANAGERS_IMAGE = {"driver-manager": "driver_manager", "vfio-manage": "vfio_manager"}


@dataclass(frozen=True)
class _Recipe:
    programs: Mapping[str, str]  # from the upstream program's name to our module; the first is the entry point
    environment: Mapping[str, str] = field(default_factory=dict)
    has_driver: bool = False


_RECIPES = {
    "driver": _Recipe({"nvidia-driver": "driver"}, has_driver=True),
    "driver-manager": _Recipe(_OF_THE_MANAGERS_IMAGE),
    "toolkit": _Recipe({"nvidia-toolkit": "toolkit"}),
    "validator": _Recipe({"nvidia-validator": "validator"}),
    "device-plugin": _Recipe({"nvidia-device-plugin": "device_plugin", **_OF_THE_PLUGINS_IMAGE}, _ALL_GPUS),
    "feature-discovery": _Recipe({"gpu-feature-discovery": "feature_discovery", **_OF_THE_PLUGINS_IMAGE}, _ALL_GPUS),
    "hostengine": _Recipe({"nv-hostengine": "hostengine", "dcgmi": "dcgmi"}, _ALL_GPUS),
    "exporter": _Recipe({"dcgm-exporter": "exporter"}, _ALL_GPUS),
    "dra-driver": _Recipe(
        {
            "gpu-kubelet-plugin": "dra_plugin gpu.nvidia.com",
            "compute-domain-kubelet-plugin": "dra_plugin compute-domain.nvidia.com",
            "compute-domain-controller": "compute_domain_controller",
        }
    ),
    "mig-manager": _Recipe({"nvidia-mig-manager": "mig_manager"}, _ALL_GPUS),
    "gds": _Recipe({"nvidia-gds-driver": "extra_module nvidia_fs"}),
    "gdrcopy": _Recipe({"nvidia-gdrcopy-driver": "extra_module gdrdrv"}),
    "vfio-manager": _Recipe(dict(reversed(_OF_THE_MANAGERS_IMAGE.items()))),
    "vgpu-manager": _Recipe({"nvidia-driver": "driver vgpu"}, has_driver=True),
    "vgpu-device-manager": _Recipe({"nvidia-k8s-vgpu-dm": "vgpu_device_manager"}),
    "sandbox-device-plugin": _Recipe({"nvidia-kubevirt-gpu-device-plugin": "sandbox_plugin kubevirt"}),
    "kata-device-plugin": _Recipe({"nvidia-sandbox-device-plugin": "sandbox_plugin kata"}),
    "kata-manager": _Recipe({"k8s-kata-manager": "kata_manager"}),
    "cc-manager": _Recipe({"k8s-cc-manager": "cc_manager"}),
}
_SHELLS = ("sh", "bash")


def stand_in_image(
    role: str,
    reference: str,
    architecture: Architecture,
    real_files: Mapping[str, Path | str] = {},
    environment: Mapping[str, str] = {},
) -> Image:
    recipe = _RECIPES[role]
    files: dict[str, Path | str] = {"usr": driver_files(architecture) / "usr"} if recipe.has_driver else {}
    for name, module in ((name, f"mocks.operands.{module}") for name, module in recipe.programs.items()):
        files[f"usr/bin/{name}"] = native_launcher(module, architecture) if name in _SIGNALLED else launcher(module)
    files |= {**_HELPERS, **real_files}
    variables = {**recipe.environment, **environment}
    return base_image(reference, architecture, layer(role, files), [*recipe.programs][:1], variables)


def role_of(container: Mapping[str, Any]) -> str:
    """That of its image, if it is one of ours."""
    repository, _, name = str(container.get("image", "")).rpartition("/")
    return name.partition(":")[0] if repository == REPOSITORY else ""


def command_of(container: Mapping[str, Any]) -> list[str]:
    """The command that it comes to, past any shell. A script called entrypoint.sh runs the image's entry point."""
    recipe = _RECIPES.get(role_of(container))
    entry_point = [*recipe.programs][:1] if recipe else []
    words = [*map(str, container.get("command") or entry_point), *map(str, container.get("args") or ())]
    if words[2:] and PurePosixPath(words[0]).name in _SHELLS:
        words = re.split(r"[;&|\n]", re.split(r"\bexec ", words[2])[-1].strip())[0].split()
    return entry_point if words[:1] and words[0].endswith("entrypoint.sh") else words


def program_of(container: Mapping[str, Any]) -> str:
    return "".join(PurePosixPath(word).name for word in command_of(container)[:1])
