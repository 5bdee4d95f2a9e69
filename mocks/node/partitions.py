"""MIG devices and vGPUs as rows of the kernel's table."""

import os
import stat
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conformance.gpus.gpu import Gpu, MigDevice
from conformance.gpus.mig import placements, profiles_of
from mocks.node import capabilities
from mocks.node.kernel import Kernel


def gpus_of(kernel: Kernel) -> list[Gpu]:
    def with_mig(gpu: Gpu) -> Gpu:
        own = [row for row in kernel.rows("mig") if int(row["minor"]) == gpu.minor]
        devices = tuple(MigDevice(row["uuid"], row["name"], int(row["instance"])) for row in own)
        return replace(gpu, mig=devices) if {"minor": str(gpu.minor)} in kernel.rows("mig-mode") else gpu

    return [with_mig(Gpu.of_row(row)) for row in kernel.gpus]


def set_mig(kernel: Kernel, gpus: Sequence[Gpu]) -> None:
    devices = []
    for gpu in gpus:
        profiles = [profiles_of(gpu)[device.profile] for device in gpu.mig or ()]
        for device, profile, start in zip(gpu.mig or (), profiles, placements(profiles) or (), strict=True):
            identity = {"minor": gpu.minor, "instance": device.instance, "uuid": device.uuid, "name": device.profile}
            access = capabilities.minors_of(gpu.minor, device.instance)[0]
            devices.append(identity | {"kind": profile.kind, "start": start, "access": access})
    kernel.replace_rows({"mig-mode": [{"minor": gpu.minor} for gpu in gpus if gpu.mig is not None], "mig": devices})


def make_capability_files(dev: Path, gpus: Sequence[Gpu]) -> None:
    for gpu in gpus:
        for minor in (
            minor for device in gpu.mig or () for minor in capabilities.minors_of(gpu.minor, device.instance)
        ):
            file = dev / capabilities.DEVICES / f"nvidia-cap{minor}"
            if not file.exists():
                file.parent.mkdir(exist_ok=True)
                os.mknod(file, stat.S_IFCHR | 0o444, os.makedev(capabilities.MAJOR, minor))


def vgpus_of(kernel: Kernel) -> list[tuple[int, str]]:
    return [(int(row["minor"]), row["type"]) for row in kernel.rows("vgpu")]


def set_vgpus(kernel: Kernel, vgpus: Sequence[tuple[int, str]]) -> None:
    kernel.replace_rows({"vgpu": [{"minor": minor, "type": kind, "uuid": uuid.uuid4()} for minor, kind in vgpus]})
