"""A GPU, whole or split."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class Unworkable(Exception):
    """NVIDIA's program would refuse this configuration."""


class MigDevice(NamedTuple):
    uuid: str
    profile: str  # such as 1g.5gb
    instance: int  # the id of its GPU instance


@dataclass(frozen=True)
class Gpu:
    uuid: str
    minor: int
    name: str
    memory_mib: int
    device_id: int = 0  # on the PCI bus, with the vendor's in its lower half
    compute_major: int = 0
    is_mig_capable: bool = False
    mig: tuple[MigDevice, ...] | None = None  # None while MIG is off

    @classmethod
    def of_row(cls, row: Mapping[str, Any]) -> "Gpu":
        """From a row of the mock kernel's table."""
        numbers = (int(row[key]) for key in ("device_id", "compute_major"))
        identity = row["uuid"], int(row["minor"]), row["name"], int(row["memory_bytes"]) >> 20
        return cls(*identity, next(numbers), next(numbers), is_mig_capable=bool(int(row["mig"])))


def named_entries(content: Any, section: str, name: str) -> list[dict[str, Any]]:
    """The entries of one layout, in the file format that the MIG and vGPU managers share."""
    layouts = content.get(section) if isinstance(content, dict) and content.get("version") == "v1" else None
    entries = layouts.get(name) if isinstance(layouts, dict) else None
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise Unworkable(f"the configuration has no {name!r} in {section}")
    return entries


def is_about(entry: Mapping[str, Any], index: int, gpu: Gpu) -> bool:
    models, devices = entry.get("device-filter") or [], entry.get("devices")
    if not (devices == "all" or isinstance(devices, list)):
        raise Unworkable("`devices` is neither `all` nor a list")
    models = models if isinstance(models, list) else [models]
    spelled = [f"{model:#x}" if isinstance(model, int) else str(model).lower() for model in models]
    return (devices == "all" or index in devices) and (not models or f"{gpu.device_id:#x}" in spelled)


def counts_in(entry: Mapping[str, Any], key: str) -> dict[str, int]:
    counts = entry.get(key) or {}
    if not (isinstance(counts, dict) and all(type(count) is int and 0 <= count <= 64 for count in counts.values())):
        raise Unworkable(f"`{key}` does not give a number for each name")
    return counts
