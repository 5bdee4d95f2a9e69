"""What NVIDIA's own bindings see of each fault."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from conformance import faults
from conformance.clusters.capabilities import Capability


@pytest.fixture
def operator(kernel):
    """Its one node is the kernel of this test."""
    cluster = SimpleNamespace(
        nodes=["node"], shape=SimpleNamespace(gpus_per_node=2, pools=(), nvml_mock=""), capabilities=set(Capability)
    )
    cluster.run = lambda node, command, stdin: json.dumps(kernel.inject(**json.loads(stdin)))
    return SimpleNamespace(cluster=cluster, timeline=SimpleNamespace(unused_faults={}))


@pytest.fixture
def in_force(kernel):
    @contextmanager
    def in_force(fault):
        others = set(kernel.faults)
        fault.apply()
        try:
            yield
        finally:
            kernel.heal(*set(kernel.faults) - others)

    return in_force


@pytest.fixture
def gpus(nvml):
    return [nvml.nvmlDeviceGetHandleByIndex(index) for index in (0, 1)]


@pytest.fixture
def next_event(nvml, gpus):
    """Gives the GPU's index, the type and the data, or None."""
    events = nvml.nvmlEventSetCreate()
    for gpu in gpus:
        nvml.nvmlDeviceRegisterEvents(gpu, nvml.nvmlDeviceGetSupportedEventTypes(gpu), events)

    def next_event(milliseconds=0):
        try:
            event = nvml.nvmlEventSetWait(events, milliseconds)
        except nvml.NVMLError_Timeout:
            return None
        assert event.gpuInstanceId == event.computeInstanceId == 0xFFFFFFFF
        return nvml.nvmlDeviceGetIndex(event.device), event.eventType, event.eventData

    yield next_event
    nvml.nvmlEventSetFree(events)


def test_a_lost_gpu_fails_every_call_and_spares_its_neighbour(nvml, operator, in_force, gpus, next_event):
    with in_force(faults.GpuLost(operator, gpu=1)):
        assert (nvml.nvmlDeviceGetCount(), nvml.nvmlDeviceGetMinorNumber(gpus[0])) == (2, 0)
        for call in (nvml.nvmlDeviceGetUUID, nvml.nvmlDeviceGetMigMode, lambda _: nvml.nvmlDeviceGetHandleByIndex(1)):
            with pytest.raises(nvml.NVMLError_GpuIsLost):
                call(gpus[1])
        with pytest.raises(nvml.NVMLError_GpuIsLost):
            next_event()
    assert nvml.nvmlDeviceGetMinorNumber(gpus[1]) == 1


def test_a_client_that_only_waits_gets_each_xid_once(nvml, operator, in_force, next_event):
    with ThreadPoolExecutor() as background:
        for xid in (79, 31):
            waiting = background.submit(next_event, 30_000)
            with in_force(faults.XidEvent(operator, xid, gpu=1)):
                assert waiting.result() == (1, nvml.nvmlEventTypeXidCriticalError, xid)
                assert next_event() is None


def test_an_xid_from_before_the_registration_is_not_delivered(operator, in_force, request):
    with in_force(faults.XidEvent(operator)):
        assert request.getfixturevalue("next_event")() is None


def test_an_uncorrectable_error_is_counted_and_announced(nvml, operator, in_force, gpus, next_event):
    def counts(kind):
        return [nvml.nvmlDeviceGetTotalEccErrors(gpu, kind, nvml.NVML_VOLATILE_ECC) for gpu in gpus]

    with in_force(faults.UncorrectableEcc(operator)):
        assert counts(nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED) == [1, 0]
        assert counts(nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED) == [0, 0]
        assert next_event() == (0, nvml.nvmlEventTypeDoubleBitEccError, 0)
        assert next_event() == (0, nvml.nvmlEventTypeXidCriticalError, 48)
    assert counts(nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED) == [0, 0]


@pytest.mark.parametrize("call", ["nvmlDeviceGetPciInfo", "nvmlDeviceGetMigMode", "nvmlDeviceGetTemperature"])
def test_a_chosen_call_fails_alone(nvml, operator, in_force, gpus, call):
    def outcome(name, gpu):
        try:
            getattr(nvml, name)(gpus[gpu], *([0] if "Temperature" in name else []))
        except nvml.NVMLError as error:
            return error.value
        return 0

    with in_force(faults.FailingNvmlCall(operator, call, 999, gpu=0)):
        assert outcome(call, 0) == 999
        assert 999 not in (outcome(call, 1), outcome("nvmlDeviceGetTemperatureThreshold", 0))


def test_a_hung_call_returns_when_it_is_healed(nvml, operator, in_force, gpus):
    with ThreadPoolExecutor() as background:
        with in_force(faults.HungNvmlCall(operator, "nvmlDeviceGetMinorNumber")):
            hung = background.submit(nvml.nvmlDeviceGetMinorNumber, gpus[1])
            assert "H100" in nvml.nvmlDeviceGetName(gpus[1])
            with pytest.raises(TimeoutError):
                hung.result(0.3)
        assert hung.result(30) == 1


def test_a_version_mismatch_stops_new_programs_only(nvml, operator, in_force, nvidia_smi):
    with in_force(faults.DriverVersionMismatch(operator)):
        refused = nvidia_smi("-L")
        assert (refused.returncode, "Driver/library version mismatch" in refused.stdout) == (18, True)
        assert nvml.nvmlDeviceGetCount() == 2
    assert nvidia_smi("-L").returncode == 0


def test_nvml_mock_gets_faults_through_its_overrides_file(kernel, operator, in_force):
    def failures():
        devices = json.loads((kernel.state / "nvml-mock/overrides.yaml").read_text())["devices"]
        return {index: device["failure"] for index, device in devices.items()}

    (kernel.state / "nvml-mock").mkdir()
    with in_force(faults.GpuLost(operator, 1)), in_force(faults.UncorrectableEcc(operator, 0)):
        assert failures() == {"0": {"mode": "ecc_uncorrectable", "xid": {"code": 48}}, "1": {"mode": "lost"}}
    assert failures() == {}
    kernel.set_vanished(True)
    assert failures() == {index: {"mode": "fallen_off_bus"} for index in "01"}


def test_healing_one_fault_leaves_another(nvml, operator, in_force, gpus):
    with in_force(faults.GpuLost(operator, 0)):
        with in_force(faults.GpuLost(operator, 1)):
            pass
        assert nvml.nvmlDeviceGetMinorNumber(gpus[1]) == 1
        with pytest.raises(nvml.NVMLError_GpuIsLost):
            nvml.nvmlDeviceGetMinorNumber(gpus[0])


@pytest.mark.parametrize(
    ("fault", "arguments", "complaint"),
    [
        (faults.GpuLost, [2], "from 0 to 1"),
        (faults.XidEvent, ["79\tminor=1"], "whole number"),
        (faults.HungNvmlCall, ["nvmlDeviceGetUuid"], "no call"),
        (faults.FailingNvmlCall, ["nvmlInit", 0], "above 0"),
        (faults.FailingNvmlCall, ["nvmlInit", 999, 1], "leave out gpu"),
    ],
)
def test_a_fault_that_could_never_show_is_refused(operator, fault, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        fault(operator, *arguments)
