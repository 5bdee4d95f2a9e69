"""The mock library on a node with two GPUs."""

import ctypes
import subprocess

import pynvml
import pytest

from conformance.clusters.gpu_profile import GpuProfile
from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture
from mocks.node.kernel import Kernel


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    kernel = Kernel(tmp_path)
    kernel.boot(GpuProfile.load("h100").table("node", 2))
    kernel.load()
    (tmp_path / "dev").mkdir()
    for minor in (0, 1):
        (tmp_path / f"dev/nvidia{minor}").touch()
    monkeypatch.setenv("MOCK_NVML_ROOT", str(tmp_path))
    return kernel


@pytest.fixture
def nvml(kernel, library):
    pynvml.nvmlInit()
    yield pynvml
    pynvml.nvmlShutdown()


@pytest.fixture
def library():
    """Once it is loaded, NVIDIA's bindings find it by its soname."""
    return ctypes.CDLL(driver_files(Architecture.of_host()) / "usr/lib64/libnvidia-ml.so.1")


@pytest.fixture
def nvidia_smi():
    program = driver_files(Architecture.of_host()) / "usr/bin/nvidia-smi"
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, text=True)
