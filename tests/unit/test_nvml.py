"""The mock library, through NVIDIA's own bindings."""

import ctypes
import subprocess

import pynvml
import pytest

from conformance.clusters.gpu_profile import GpuProfile
from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture
from mocks.node.kernel import Kernel

HOST = Architecture.of_host()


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
def nvml(kernel):
    ctypes.CDLL(driver_files(HOST) / "usr/lib64/libnvidia-ml.so.1")  # the bindings then find it by its soname
    pynvml.nvmlInit()
    yield pynvml
    pynvml.nvmlShutdown()


def nvidia_smi(*arguments):
    return subprocess.run([driver_files(HOST) / "usr/bin/nvidia-smi", *arguments], capture_output=True, text=True)


def test_it_reports_the_profile(nvml):
    device = nvml.nvmlDeviceGetHandleByIndex(1)
    assert nvml.nvmlSystemGetDriverVersion() == "550.163.01"
    assert nvml.nvmlSystemGetCudaDriverVersion() == 12040
    assert nvml.nvmlDeviceGetCount() == 2
    assert nvml.nvmlDeviceGetName(device) == "NVIDIA H100 80GB HBM3"
    assert nvml.nvmlDeviceGetMemoryInfo(device).total == 80 << 30
    assert nvml.nvmlDeviceGetArchitecture(device) == nvml.NVML_DEVICE_ARCH_HOPPER
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == (9, 0)
    pci = nvml.nvmlDeviceGetPciInfo(device)
    assert (pci.busId, pci.pciDeviceId) == ("00000000:02:00.0", 0x233010DE)
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByUUID(nvml.nvmlDeviceGetUUID(device))) == 1


def test_a_process_sees_only_the_gpus_whose_device_files_it_has(nvml, kernel):
    (kernel.state / "dev/nvidia0").unlink()
    assert nvml.nvmlDeviceGetCount() == 1
    assert nvml.nvmlDeviceGetMinorNumber(nvml.nvmlDeviceGetHandleByIndex(0)) == 1


def test_vanished_gpus_are_lost_until_they_return(nvml, kernel):
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    kernel.set_vanished(True)
    assert nvml.nvmlDeviceGetCount() == 0
    with pytest.raises(nvml.NVMLError_GpuIsLost):
        nvml.nvmlDeviceGetName(device)
    kernel.set_vanished(False)
    assert nvml.nvmlDeviceGetMinorNumber(device) == 0


def test_nothing_works_without_the_module(nvml, kernel):
    kernel.unload()
    with pytest.raises(nvml.NVMLError_DriverNotLoaded):
        nvml.nvmlInit()
    assert nvidia_smi().returncode == 9


def test_wrong_requests_get_nvmls_errors(nvml):
    with pytest.raises(nvml.NVMLError_InvalidArgument):
        nvml.nvmlDeviceGetHandleByIndex(2)
    with pytest.raises(nvml.NVMLError_NotFound):
        nvml.nvmlDeviceGetHandleByUUID("GPU-none")
    with pytest.raises(nvml.NVMLError_NotSupported):
        nvml.nvmlDeviceGetMigMode(nvml.nvmlDeviceGetHandleByIndex(0))


def test_nvidia_smi_lists_what_the_library_reports(nvml, kernel):
    uuids = [nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetHandleByIndex(index)) for index in (0, 1)]
    assert nvidia_smi("-L").stdout.splitlines() == [
        f"GPU {index}: NVIDIA H100 80GB HBM3 (UUID: {uuid})" for index, uuid in enumerate(uuids)
    ]
    kernel.set_vanished(True)
    assert nvidia_smi("-L").returncode == 6
