"""Compiles the mock driver's two native files."""

import re
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from conformance.data import data_path
from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached
from conformance.programs.catalog import toolchain_program


def driver_files(architecture: Architecture) -> Path:
    """A folder that holds `usr/bin/nvidia-smi` and `usr/lib64/libnvidia-ml.so.1`."""
    sources = data_path("mocks/nvml")
    calls = "".join(f"CALL({name})\n" for name in sorted(nvml_calls()))

    def compile_into(folder: Path) -> None:
        library, program = folder / "usr/lib64/libnvidia-ml.so.1", folder / "usr/bin/nvidia-smi"
        library.parent.mkdir(parents=True)
        program.parent.mkdir()
        (folder / "calls.inc").write_text(calls)
        compiler: list[str | Path] = [toolchain_program(architecture, "gcc"), "-O2", "-Wall", "-Werror", "-s"]
        shared = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Wl,-soname,{library.name}", f"-I{folder}"]
        subprocess.run([*compiler, *shared, "-o", library, *sorted(sources.glob("library/*.c"))], check=True)
        (folder / "calls.inc").unlink()
        beside = "-Wl,-rpath,$ORIGIN/../lib64"
        subprocess.run([*compiler, beside, "-o", program, sources / "nvidia_smi.c", library], check=True)

    return cached("nvml", [architecture.oci, calls, *sorted(sources.rglob("*.[ch]"))], compile_into)


@cache
def nvml_calls() -> frozenset[str]:
    """Every call that NVIDIA's own bindings make, and its older versions."""
    bindings = distribution("nvidia-ml-py").locate_file("pynvml.py").read_text()
    names = {"nvmlDeviceRemoveGpu_v2", "nvmlInit", "nvmlInit_v2"}  # only the bindings for Go make these
    for name, version in re.findall(r'_nvmlGetFunctionPointer\(\s*["\'](\w+?)(?:_v(\d+))?["\']', bindings):
        names |= {name, *(f"{name}_v{older}" for older in range(2, int(version or 1) + 1))}
        names |= {f"{name}_v{version}"} if version else set()
    return frozenset(names)
