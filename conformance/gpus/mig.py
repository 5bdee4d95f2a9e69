"""MIG on a GPU with seven compute slices and eight of memory, and the MIG manager's layouts."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from conformance.gpus.gpu import Gpu, MigDevice, Unworkable, counts_in, is_about, named_entries

LABEL, STATE_LABEL = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
SLICES = 7
_MEMORY_SLICES = 8
_USABLE_MEMORY = 0.95


class MigProfile(NamedTuple):
    kind: int  # its index in NVML
    id: int
    slices: int
    size: int  # in slices of memory
    starts: tuple[int, ...]  # where it can be placed
    instances: int
    suffix: str = ""

    def memory_mib(self, gpu: Gpu) -> int:
        return int(gpu.memory_mib * self.size / _MEMORY_SLICES * _USABLE_MEMORY)


_PROFILES = (
    MigProfile(0, 19, 1, 1, (0, 1, 2, 3, 4, 5, 6), 7),
    MigProfile(7, 20, 1, 1, (0, 1, 2, 3, 4, 5, 6), 1, "+me"),
    MigProfile(9, 15, 1, 2, (0, 2, 4, 6), 4),
    MigProfile(1, 14, 2, 2, (0, 2, 4), 3),
    MigProfile(2, 9, 3, 4, (0, 4), 2),
    MigProfile(3, 5, 4, 4, (0,), 1),
    MigProfile(4, 0, 7, 8, (0,), 1),
)


def profiles_of(gpu: Gpu) -> dict[str, MigProfile]:
    gigabytes = -(-gpu.memory_mib // 1024)
    return {
        f"{profile.slices}g.{int(gigabytes * profile.size / _MEMORY_SLICES + 0.5)}gb{profile.suffix}": profile
        for profile in (_PROFILES if gpu.is_mig_capable else ())
    }


def placements(profiles: Sequence[MigProfile], taken: frozenset[int] = frozenset()) -> list[int] | None:
    """The slice of memory at which each starts, or None if they do not fit into one GPU."""
    if not profiles:
        return []
    for start in profiles[0].starts:
        needed = set(range(start, start + profiles[0].size))
        if taken.isdisjoint(needed) and (others := placements(profiles[1:], taken | needed)) is not None:
            return [start, *others]
    return None


def split(gpu: Gpu, counts: Mapping[str, int]) -> Gpu:
    known = profiles_of(gpu)
    if not known:
        raise Unworkable(f"{gpu.name} has no MIG")
    for name in counts.keys() - known.keys():
        raise Unworkable(f"{gpu.name} has no MIG profile {name}")
    names = [name for name in reversed(known) for _ in range(counts.get(name, 0))]
    are_too_many = any(count > known[name].instances for name, count in counts.items())
    profiles = [known[name] for name in names]
    if are_too_many or sum(profile.slices for profile in profiles) > SLICES or placements(profiles) is None:
        raise Unworkable(f"{dict(counts)} does not fit into {gpu.name}")
    devices = (
        MigDevice(f"MIG-{uuid.uuid5(uuid.NAMESPACE_OID, f'{gpu.uuid}/{instance}/{name}')}", name, instance)
        for instance, name in enumerate(names, start=1)
    )
    return replace(gpu, mig=tuple(devices))


def laid_out(gpus: Sequence[Gpu], config: Any, name: str) -> list[Gpu]:
    """The GPUs after one layout of a mig-parted file. One that no entry is about stays as it is."""
    result = list(gpus)
    for entry in named_entries(config, "mig-configs", name):
        for index, gpu in enumerate(gpus):
            if is_about(entry, index, gpu):
                is_on = entry.get("mig-enabled")
                result[index] = split(gpu, counts_in(entry, "mig-devices")) if is_on else replace(gpu, mig=None)
    return result


def generated_config(gpus: Sequence[Gpu]) -> dict[str, Any]:
    """The layouts that the manager derives from the hardware, if it is given none."""
    layouts: dict[str, list[dict[str, Any]]] = {
        "all-disabled": [{"devices": "all", "mig-enabled": False}],
        "all-enabled": [{"devices": "all", "mig-enabled": True, "mig-devices": {}}],
    }
    for gpu in {gpu.device_id: gpu for gpu in gpus if gpu.is_mig_capable}.values():
        profiles = profiles_of(gpu)
        by_kind = {profile.kind: name for name, profile in profiles.items()}
        counts = {f"all-{name.replace('+', '.')}": {name: profile.instances} for name, profile in profiles.items()}
        for name, devices in (counts | {"all-balanced": {by_kind[0]: 2, by_kind[1]: 1, by_kind[2]: 1}}).items():
            entry = {"device-filter": [f"0x{gpu.device_id:08X}"], "devices": "all", "mig-enabled": True}
            layouts.setdefault(name, []).append(entry | {"mig-devices": devices})
    return {"version": "v1", "mig-configs": layouts}
