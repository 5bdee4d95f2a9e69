"""The mock library, through NVIDIA's own bindings."""

import re
from pathlib import Path

import pynvml
import pytest


def test_it_reports_the_profile(nvml):
    device = nvml.nvmlDeviceGetHandleByIndex(1)
    assert nvml.nvmlSystemGetDriverVersion() == "580.65.06"
    assert nvml.nvmlSystemGetCudaDriverVersion() == 13000
    assert nvml.nvmlDeviceGetCount() == 2
    assert nvml.nvmlDeviceGetName(device) == "NVIDIA H100 80GB HBM3"
    assert nvml.nvmlDeviceGetMemoryInfo(device).total == 80 << 30
    assert nvml.nvmlDeviceGetMemoryInfo(device, nvml.nvmlMemory_v2).free == 80 << 30
    assert nvml.nvmlDeviceGetArchitecture(device) == nvml.NVML_DEVICE_ARCH_HOPPER
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == (9, 0)
    assert nvml.nvmlDeviceGetTopologyCommonAncestor(device, device) == nvml.NVML_TOPOLOGY_SYSTEM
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


def test_nothing_works_without_the_module(nvml, kernel, nvidia_smi):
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


def test_every_call_of_the_bindings_has_a_symbol(library):
    called = set(re.findall(r"_nvmlGetFunctionPointer\(.(nvml\w+)", Path(pynvml.__file__).read_text()))
    assert len(called) > 400
    assert [name for name in called if not hasattr(library, name)] == []


def test_nvidia_smi_lists_what_the_library_reports(nvml, kernel, nvidia_smi):
    uuids = [nvml.nvmlDeviceGetUUID(nvml.nvmlDeviceGetHandleByIndex(index)) for index in (0, 1)]
    assert nvidia_smi("-L").stdout.splitlines() == [
        f"GPU {index}: NVIDIA H100 80GB HBM3 (UUID: {uuid})" for index, uuid in enumerate(uuids)
    ]
    kernel.set_vanished(True)
    assert nvidia_smi("-L").returncode == 6
