"""GPU profiles in nvml-mock's YAML format, turned into the table that the fake kernel publishes."""

import re
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from conformance.data import data_path
from conformance.errors import UsageError
from conformance.gpus.gpu import Gpu
from conformance.gpus.mig import SLICES, profiles_of
from conformance.yaml_files import merged, read_mapping

MAX_GPUS = 64
_BUILT_IN = "mocks/nvml/profiles"
_ARCHITECTURES = {
    "kepler": 2,
    "maxwell": 3,
    "pascal": 4,
    "volta": 5,
    "turing": 6,
    "ampere": 7,
    "ada": 8,
    "ada_lovelace": 8,
    "hopper": 9,
    "blackwell": 10,
}
_UNKNOWN_ARCHITECTURE = 0xFFFFFFFF
_BRANDS = {"quadro": 1, "tesla": 2, "geforce": 5, "titan": 6, "nvidia": 14}


def built_in_profiles() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in data_path(_BUILT_IN).glob("*.yaml")))


@dataclass(frozen=True)
class GpuProfile:
    source: Path = field(compare=False)  # a kept cluster stays the same if the suite is installed elsewhere
    content: dict[str, Any]

    @classmethod
    def load(cls, name_or_path: str) -> "GpuProfile":
        built_in = built_in_profiles()
        source = data_path(f"{_BUILT_IN}/{name_or_path}.yaml") if name_or_path in built_in else Path(name_or_path)
        if not source.exists():
            raise UsageError(f"no GPU profile {name_or_path!r}; give a file or one of {', '.join(built_in)}")
        profile = cls(source, read_mapping(source))
        profile.table("validation")
        return profile

    @property
    def gpu_count(self) -> int:
        count = self._number(self.content, "system.num_devices", len(self._devices()))
        if not 1 <= count <= MAX_GPUS:
            raise UsageError(f"{self.source}: set system.num_devices to a number from 1 to {MAX_GPUS}")
        return count

    @property
    def versions(self) -> tuple[str, int]:
        """Of the driver and of CUDA, as NVML gives them."""
        version = self._text(self.content, "system.driver_version")
        if not re.fullmatch(r"[\w.-]+", version):
            raise UsageError(f"{self.source}: set system.driver_version to a version such as 550.163.01")
        cuda = 1000 * self._number(self.content, "system.cuda_version_major", 12)
        return version, cuda + 10 * self._number(self.content, "system.cuda_version_minor", 0)

    def table(self, node: str, count: int | None = None) -> str:
        version, cuda = self.versions
        nvml = self._text(self.content, "system.nvml_version", f"12.{version}")
        gpus = [self._gpu(node, index) for index in range(self.gpu_count if count is None else count)]
        if len({gpu["minor"] for gpu in gpus if gpu["minor"] < MAX_GPUS}) != len(gpus):
            raise UsageError(f"{self.source}: give each device its own minor_number, below {MAX_GPUS}")
        rows = [("driver", {"version": version, "nvml": nvml, "cuda": cuda}), *(("gpu", gpu) for gpu in gpus)]
        rows += [("mig-profile", row) for gpu in gpus for row in _mig_profile_rows(Gpu.of_row(gpu))]
        return "".join("\t".join([kind, *(f"{k}={v}" for k, v in row.items())]) + "\n" for kind, row in rows)

    def for_nvml_mock(self, node: str, count: int) -> dict[str, Any]:
        """The profile with the identities that the table has."""
        devices = []
        for index in range(count):
            gpu = self._gpu(node, index)
            identity = {"uuid": gpu["uuid"], "minor_number": gpu["minor"], "pci": {"bus_id": gpu["bus_id"]}}
            devices.append(merged(self._overrides(index), identity | {"index": index}))
        return merged({"version": "1.0"} | self.content, {"system": {"num_devices": count}, "devices": devices})

    def uuid(self, node: str, index: int) -> str:
        return str(self._gpu(node, index)["uuid"])

    def rows(self, node: str, count: int) -> list[dict[str, Any]]:
        return [self._gpu(node, index) for index in range(count)]

    def gpus(self, count: int) -> list[Gpu]:
        """Those of any node, where their UUIDs do not matter."""
        if count not in self._described:
            self._described[count] = list(map(Gpu.of_row, self.rows("any", count)))
        return self._described[count]

    @cached_property
    def _described(self) -> dict[int, list[Gpu]]:
        return {}

    def _devices(self) -> list[dict[str, Any]]:
        devices = self.content.get("devices") or []
        if not (isinstance(devices, list) and all(isinstance(device, dict) for device in devices)):
            raise UsageError(f"{self.source}: make `devices` a list of mappings")
        return devices

    def _overrides(self, index: int) -> dict[str, Any]:
        found = [device for at, device in enumerate(self._devices()) if self._number(device, "index", at) == index]
        if found[1:]:
            raise UsageError(f"{self.source}: two devices have the index {index}; give each its own")
        return found[0] if found else {}

    def _gpu(self, node: str, index: int) -> dict[str, Any]:
        defaults = self.content.get("device_defaults")
        device = merged(defaults if isinstance(defaults, dict) else {}, self._overrides(index))
        identity = f"{node}/{index}/{self._text(device, 'uuid', '')}"
        return {
            "minor": self._number(device, "minor_number", index),
            "uuid": f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, identity)}",
            "name": self._text(device, "name"),
            "brand": _BRANDS.get(self._text(device, "brand", "nvidia").lower(), 0),
            "architecture": _ARCHITECTURES.get(self._text(device, "architecture", "").lower(), _UNKNOWN_ARCHITECTURE),
            "compute_major": self._number(device, "compute_capability.major", 0),
            "compute_minor": self._number(device, "compute_capability.minor", 0),
            "memory_bytes": self._number(device, "memory.total_bytes"),
            "bus_id": self._text(device, "pci.bus_id", f"0000:{index + 1:02X}:00.0"),
            "device_id": self._number(device, "pci.device_id", 0),
            "subsystem_id": self._number(device, "pci.subsystem_id", 0),
            "power_mw": self._number(device, "power.current_draw_mw", 0),
            "temperature_c": self._number(device, "thermal.temperature_gpu_c", 30),
            "mig": int(self._number(device, "mig.max_gpu_instances", 0) == SLICES),
        }

    def _text(self, mapping: dict[str, Any], path: str, default: object = None) -> str:
        value: Any = mapping
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        value = default if value is None else value
        if value is None or isinstance(value, dict | list):
            raise UsageError(f"{self.source}: {path} has no single value; add it, as in the built-in profiles")
        if not str(value).isprintable() or len(str(value).encode()) > 80:
            raise UsageError(f"{self.source}: make {path} one line of at most 80 bytes, with no invisible character")
        return str(value)

    def _number(self, mapping: dict[str, Any], path: str, default: int | None = None) -> int:
        text = self._text(mapping, path, default)
        if not re.fullmatch(r"[0-9]{1,19}|0x[0-9a-fA-F]{1,16}", text):
            raise UsageError(f"{self.source}: {path} is {text!r}; make it a whole number")
        return int(text, 16 if text.startswith("0x") else 10)


def _mig_profile_rows(gpu: Gpu) -> list[dict[str, Any]]:
    return [
        {"minor": gpu.minor, "name": name, "memory_bytes": profile.memory_mib(gpu) << 20}
        | {key: getattr(profile, key) for key in ("kind", "id", "slices", "size", "instances")}
        | {"starts": sum(1 << start for start in profile.starts)}
        for name, profile in profiles_of(gpu).items()
    ]
