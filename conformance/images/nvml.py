"""Compiles the mock driver's two native files."""

import subprocess
from pathlib import Path

from conformance.data import data_path
from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached
from conformance.programs.catalog import toolchain_program


def driver_files(architecture: Architecture) -> Path:
    """A folder that holds `usr/bin/nvidia-smi` and `usr/lib64/libnvidia-ml.so.1`."""
    sources = data_path("mocks/nvml")

    def compile_into(folder: Path) -> None:
        library, program = folder / "usr/lib64/libnvidia-ml.so.1", folder / "usr/bin/nvidia-smi"
        library.parent.mkdir(parents=True)
        program.parent.mkdir()
        compiler: list[str | Path] = [toolchain_program(architecture, "gcc"), "-O2", "-Wall", "-Werror", "-s"]
        shared = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Wl,-soname,{library.name}"]
        subprocess.run([*compiler, *shared, "-o", library, sources / "nvml.c"], check=True)
        beside = "-Wl,-rpath,$ORIGIN/../lib64"
        subprocess.run([*compiler, beside, "-o", program, sources / "nvidia_smi.c", library], check=True)

    return cached("nvml", [architecture.oci, *sorted(sources.glob("*.[ch]"))], compile_into)
