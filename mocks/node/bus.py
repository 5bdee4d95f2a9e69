"""What containers see as /sys/bus: the GPUs on PCI, each with its driver, and the vGPUs."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

Row = Mapping[str, str]
_3D_CONTROLLER = "0x030200"
_CONFIG_BYTES = 256


def add_slots(bus: Path, gpus: Sequence[Row]) -> None:
    for folder in ("pci/devices", "pci/drivers/nvidia", "pci/drivers/vfio-pci", "mdev/devices"):
        (bus / folder).mkdir(parents=True)
    for gpu in gpus:
        slot, ids = _slot(bus, gpu), (int(gpu["device_id"]), int(gpu["subsystem_id"]))
        slot.mkdir(parents=True)
        files = {"vendor": "0x10de", "subsystem_vendor": "0x10de", "class": _3D_CONTROLLER, "numa_node": "0"}
        files |= {"device": f"{ids[0] >> 16:#06x}", "subsystem_device": f"{ids[1] >> 16:#06x}"}
        for name, text in (files | {"resource": "0x0 0x0 0x0", "label": gpu["name"]}).items():
            (slot / name).write_text(f"{text}\n")
        (slot / "config").write_bytes(bytes(_CONFIG_BYTES))
        (bus / "pci/iommu_groups" / gpu["minor"]).mkdir(parents=True)
        (slot / "iommu_group").symlink_to(f"../../iommu_groups/{gpu['minor']}")


def show(bus: Path, gpus: Sequence[Row], driver: str, vgpus: Sequence[Row]) -> None:
    present = {_slot(bus, gpu).name for gpu in gpus}
    for slot in (bus / "pci/slots").glob("*"):
        _link(bus / "pci/devices" / slot.name, f"../slots/{slot.name}" if slot.name in present else "")
        _link(slot / "driver", driver and f"../../drivers/{driver}")
    for device in (bus / "mdev/devices").iterdir():
        shutil.rmtree(device)
    for vgpu in vgpus:
        (bus / "mdev/devices" / vgpu["uuid"] / "mdev_type").mkdir(parents=True)
        (bus / "mdev/devices" / vgpu["uuid"] / "mdev_type/name").write_text(f"GRID {vgpu['type']}\n")


def _slot(bus: Path, gpu: Row) -> Path:
    return bus / "pci/slots" / gpu["bus_id"].lower()[-12:]  # NVML writes the domain with eight digits


def _link(link: Path, target: str) -> None:
    if target != (str(link.readlink()) if link.is_symlink() else ""):
        link.unlink(missing_ok=True)
        if target:
            link.symlink_to(target)
