"""The mock library, through NVIDIA's own bindings."""

import fcntl
import re
from pathlib import Path

import pynvml
import pytest

from conformance.gpus import mig
from mocks.node import partitions
from mocks.node.kernel import ModuleInUse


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
        nvml.nvmlDeviceGetNvLinkState(nvml.nvmlDeviceGetHandleByIndex(0), 0)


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


@pytest.fixture
def split(kernel):
    """The second GPU has three MIG devices."""
    first, second = partitions.gpus_of(kernel)
    gpus = [first, mig.split(second, {"1g.10gb": 2, "3g.40gb": 1})]
    partitions.set_mig(kernel, gpus)
    (kernel.state / "dev/nvidia-caps").mkdir()
    for row in kernel.rows("mig"):
        (kernel.state / f"dev/nvidia-caps/nvidia-cap{row['access']}").touch()
    return gpus[1].mig


def mig_devices(nvml, gpu):
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(gpu)):
        try:
            yield nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, index)
        except nvml.NVMLError_NotFound:
            continue


def test_mig_devices_are_found_with_their_parent_and_size(nvml, split):
    gpus = [nvml.nvmlDeviceGetHandleByIndex(index) for index in (0, 1)]
    assert [nvml.nvmlDeviceGetMigMode(gpu) for gpu in gpus] == [[0, 0], [1, 1]]
    devices = list(mig_devices(nvml, gpus[1]))
    assert [nvml.nvmlDeviceGetUUID(device) for device in devices] == [device.uuid for device in split]
    assert [nvml.nvmlDeviceGetGpuInstanceId(device) for device in devices] == [1, 2, 3]
    assert [nvml.nvmlDeviceGetAttributes(device).gpuInstanceSliceCount for device in devices] == [3, 1, 1]
    assert [round(nvml.nvmlDeviceGetMemoryInfo(device).total / 1e10) for device in devices] == [4, 1, 1]
    device = nvml.nvmlDeviceGetHandleByUUID(split[1].uuid)
    assert [nvml.nvmlDeviceIsMigDeviceHandle(handle).value for handle in (device, gpus[1])] == [1, 0]
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device)) == 1


def test_a_gpu_instance_has_its_profile_and_place(nvml, split):
    gpu = nvml.nvmlDeviceGetHandleByIndex(1)
    profile = nvml.nvmlDeviceGetGpuInstanceProfileInfo(gpu, nvml.NVML_GPU_INSTANCE_PROFILE_3_SLICE, version=1)
    instance = nvml.nvmlGpuInstanceGetInfo(nvml.nvmlDeviceGetGpuInstanceById(gpu, 1))
    assert (profile.sliceCount, profile.instanceCount) == (3, 2)
    assert (instance.profileId, instance.placement.size) == (profile.id, 4)


def test_a_process_sees_only_the_mig_devices_whose_capabilities_it_has(nvml, kernel, split, nvidia_smi):
    for row in kernel.rows("mig")[:2]:
        (kernel.state / f"dev/nvidia-caps/nvidia-cap{row['access']}").unlink()
    devices = mig_devices(nvml, nvml.nvmlDeviceGetHandleByIndex(1))
    assert [nvml.nvmlDeviceGetUUID(device) for device in devices] == [split[2].uuid]
    assert re.findall(r"MIG (\S+) +Device +\d+: \(UUID: (\S+)\)", nvidia_smi("-L").stdout) == [
        ("1g.10gb", split[2].uuid)
    ]


def test_gpus_that_are_passed_through_leave_the_driver(nvml, kernel):
    kernel.set_vfio(True)
    drivers = {(gpu / "driver").resolve().name for gpu in (kernel.state / "sys-bus/pci/devices").iterdir()}
    assert (nvml.nvmlDeviceGetCount(), drivers) == (0, {"vfio-pci"})


def test_a_module_in_use_does_not_unload(kernel):
    with (kernel.state / "users").open() as user, pytest.raises(ModuleInUse):
        fcntl.flock(user, fcntl.LOCK_SH)
        kernel.unload(is_forced=False)
    assert kernel.loaded
    kernel.unload(is_forced=False)
    assert not kernel.loaded
