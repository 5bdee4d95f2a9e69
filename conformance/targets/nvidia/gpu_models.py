"""The GPU models and the driver and CUDA versions that feature discovery's labels or the ResourceSlices show."""

import re
from collections import defaultdict
from collections.abc import Sequence

from conformance.kube.api import Object
from conformance.kube.objects import labels_of
from conformance.targets.nvidia.census import GpuNode
from conformance.targets.nvidia.offers import Count
from conformance.targets.nvidia.slices import GPU_DRIVER, current_slices
from conformance.timeline.state import State

_SHARED_OR_SPLIT = re.compile(r"(-MIG-.*|-SHARED)$")


def hardware_of(nodes: Sequence[GpuNode], state: State) -> list[Object]:
    """One row for the nodes that are alike, the largest first. What the API does not show is empty."""
    slices, alike = current_slices(state, GPU_DRIVER), defaultdict(list)
    for node in nodes:
        labels, specs = labels_of(node.node), slices.get(node.name, [])
        model = _SHARED_OR_SPLIT.sub("", labels.get("nvidia.com/gpu.product", "")) or _published(specs, "productName")
        driver = _labelled(labels, "driver", "major", "minor", "rev") or _published(specs, "driverVersion")
        cuda = _labelled(labels, "runtime", "major", "minor") or _published(specs, "cudaDriverVersion")
        alike[model, driver, cuda].append(node.offer.gpus)
    return [
        {"model": model, "driver": driver, "cuda": cuda, "nodes": len(counts), "gpus": _total(counts)}
        for (model, driver, cuda), counts in sorted(alike.items(), key=lambda row: (-len(row[1]), row[0]))
    ]


def _total(counts: Sequence[Count]) -> str:
    total = sum(counts, Count.exactly(0))
    return "" if total == Count() else str(total)


def _labelled(labels: dict[str, str], what: str, *parts: str) -> str:
    """Older releases of feature discovery have a label for each part only."""
    older = filter(None, (labels.get(f"nvidia.com/cuda.{what}.{part}") for part in parts))
    return labels.get(f"nvidia.com/cuda.{what}-version.full") or ".".join(older)


def _published(slices: Sequence[Object], attribute: str) -> str:
    devices = (device.get("basic") or device for spec in slices for device in spec.get("devices") or [])
    values = {
        str(value.get("string") or value.get("version") or "")
        for device in devices
        for key, value in (device.get("attributes") or {}).items()
        if key.rpartition("/")[2] == attribute
    }
    return ", ".join(sorted(filter(None, values)))
