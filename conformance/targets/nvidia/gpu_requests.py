"""What a pod can ask of a node that the suite did not make, and what the pod must then see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from conformance.kube.api import Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.nvidia.offers import GPU, allocatable_gpus
from conformance.targets.nvidia.slices import attribute_of, usable_devices

# The last line proves that the output is whole. Device files count too, in case there is no nvidia-smi.
LISTING = 'nvidia-smi -L 2>&1; for file in /dev/nvidia[0-9]*; do [ -e "$file" ] && echo "file $file"; done; echo listed'
_CLASSES = {"gpu": "gpu.nvidia.com", "mig": "mig.nvidia.com"}
_MIG_RESOURCE = re.compile(r"nvidia\.com/mig-(.+?)(\.shared)?")


@dataclass(frozen=True)
class Offering:
    """One kind of device on one node."""

    node: str
    name: str  # of the extended resource, or of the DeviceClass
    count: int
    through_dra: bool = False
    is_shared: bool = False
    is_mig: bool = False

    @property
    def mig_profile(self) -> str:
        return found[1] if (found := _MIG_RESOURCE.fullmatch(self.name)) else ""


class Sight(NamedTuple):
    """What a container saw."""

    gpus: list[str]  # UUIDs, also those of the GPUs that hold its MIG devices
    migs: dict[str, str]  # profiles, by UUID
    files: list[str]
    text: str

    @classmethod
    def of(cls, printed: str) -> "Sight | None":
        if "listed" not in printed.splitlines():
            return None
        gpus = re.findall(r"(?m)^GPU \d+: .*\(UUID: (\S+)\)", printed)
        migs = {uuid: name for name, uuid in re.findall(r"(?m)^ +MIG (\S+) +Device .*\(UUID: (\S+)\)", printed)}
        return cls(gpus, migs, re.findall(r"(?m)^file (\S+)", printed), " ".join(printed.split()[:-1])[:300])

    @property
    def devices(self) -> set[str]:
        return set(self.migs or self.gpus)

    def problem(self, offering: Offering, count: int, allocated: set[str]) -> str:
        """`allocated` are the UUIDs that the API shows for the pod, if it does."""
        asked = f"asked for {count} of {offering.name}"
        if len(self.devices) != count or len(self.gpus) > count or (offering.is_mig and not self.migs):
            return f"{asked}, and sees: {self.text or 'nothing'}"
        if offering.mig_profile and {name.replace("+", ".") for name in self.migs.values()} != {offering.mig_profile}:
            return f"{asked}, and sees the profile {', '.join(self.migs.values())}"
        if allocated and allocated != self.devices:
            return f"was allocated {', '.join(sorted(allocated))}, and sees {', '.join(sorted(self.devices))}"
        return ""


def offerings_of(node: Object, slices: list[Object], may_share: bool) -> Iterator[Offering]:
    """With `may_share`, a resource is taken for shared unless the node's labels say otherwise."""
    labels = labels_of(node)
    for name, count in allocatable_gpus(node).items():
        replicas = labels.get(f"{name}.replicas", "")
        is_shared = name.endswith(".shared") or (replicas != "1" if replicas else may_share)
        is_mig = bool(_MIG_RESOURCE.fullmatch(name)) or ("-MIG-" in labels.get(f"{GPU}.product", ""))
        yield Offering(name_of(node), name, count, is_shared=is_shared, is_mig=is_mig)
    for sort, name in _CLASSES.items():
        if devices := [device for device in usable_devices(slices) if attribute_of(device, "type") == sort]:
            is_shared = any(device.get("allowMultipleAllocations") for device in devices)
            yield Offering(name_of(node), name, len(devices), True, is_shared, is_mig=sort == "mig")


def allocated_uuids(claim: Object | None, slices: list[Object]) -> set[str]:
    """Empty if any is unknown, as that of a MIG device that is made on demand."""
    results = (claim or {}).get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    known = {device["name"]: attribute_of(device, "uuid") for device in usable_devices(slices)}
    uuids = {known.get(result["device"], "") for result in results}
    return set() if "" in uuids else uuids
