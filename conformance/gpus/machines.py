"""GPUs for virtual machines: passed through whole, or as vGPUs."""

import re
from collections.abc import Sequence
from typing import Any

from conformance.gpus.gpu import Gpu, counts_in, is_about, named_entries

WORKLOAD_LABEL = "nvidia.com/gpu.workload.config"
CONTAINER, PASSTHROUGH, VGPU = WORKLOADS = "container", "vm-passthrough", "vm-vgpu"
VGPU_LABEL, VGPU_STATE_LABEL = "nvidia.com/vgpu.config", "nvidia.com/vgpu.config.state"
CC_LABEL = "nvidia.com/cc.mode"
KATA_RESOURCE = "nvidia.com/pgpu"
_HOPPER = 9


def vgpu_types(gpus: Sequence[Gpu], config: Any, name: str) -> list[tuple[int, str]]:
    """For each vGPU of one layout, the minor number of its GPU and its type. Any type fits any GPU."""
    chosen: dict[int, dict[str, int]] = {}
    for entry in named_entries(config, "vgpu-configs", name):
        about = [gpu.minor for index, gpu in enumerate(gpus) if is_about(entry, index, gpu)]
        chosen |= dict.fromkeys(about, counts_in(entry, "vgpu-devices"))
    return [(minor, str(kind)) for minor, counts in chosen.items() for kind in counts for _ in range(counts[kind])]


def passthrough_resource(model: str) -> str:
    """KubeVirt's plugin takes the name from the PCI database, for which the model's name stands in."""
    return "nvidia.com/" + re.sub(r"\W+", "_", model.upper(), flags=re.ASCII)


def vgpu_resource(kind: str) -> str:
    return f"nvidia.com/GRID_{kind}"


def can_be_confidential(gpus: Sequence[Gpu]) -> bool:
    return all(gpu.compute_major >= _HOPPER for gpu in gpus)


def cc_labels(mode: str) -> dict[str, str]:
    return {"nvidia.com/cc.mode.state": mode, "nvidia.com/cc.ready.state": str(mode in ("on", "ppcie")).lower()}
