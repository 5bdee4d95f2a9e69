"""The files through which a process is given one MIG device, numbered as by the real driver."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

MAJOR, DEVICES = 235, "nvidia-caps"
_FIRST, _PER_GPU, _PER_INSTANCE = 3, 135, 9


def minors_of(gpu_minor: int, instance: int) -> tuple[int, int]:
    """Those of a GPU instance and of its one compute instance."""
    first = _FIRST + gpu_minor * _PER_GPU + instance * _PER_INSTANCE
    return first, first + 1


def show(proc_driver: Path, migs: Sequence[Mapping[str, str]]) -> None:
    minors = {"config": 1, "monitor": 2}
    for mig in migs:
        names = (f"gpu{mig['minor']}/gi{mig['instance']}/{inner}access" for inner in ("", "ci0/"))
        minors |= dict(zip(names, minors_of(int(mig["minor"]), int(mig["instance"])), strict=True))
    shutil.rmtree(proc_driver / "nvidia/capabilities", ignore_errors=True)
    for name, minor in minors.items():
        gpu, _, inner = name.partition("/")
        file = proc_driver / "nvidia/capabilities" / (f"{gpu}/mig/{inner}" if inner else f"mig/{name}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"DeviceFileMinor: {minor}\nDeviceFileMode: 292\nDeviceFileModify: 1\n")
    (proc_driver / DEVICES).mkdir(exist_ok=True)
    (proc_driver / DEVICES / "mig-minors").write_text("".join(f"{name} {minor}\n" for name, minor in minors.items()))
