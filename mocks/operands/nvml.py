"""The few NVML calls that the stand-ins make."""

import ctypes
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from conformance.gpus.gpu import Gpu, MigDevice
from conformance.gpus.mig import SLICES

_CRITICAL_XID = 8
_DEVICE_ID, _PCI_WORDS = 7, 17  # in NVML's description of a PCI device, as 32-bit words


class NvmlError(Exception):
    pass


@dataclass(frozen=True)
class Reading:
    index: int
    minor: int
    uuid: str
    name: str
    memory_mib: int
    temperature_c: int
    power_w: float


class Nvml:
    def __init__(self, library: str = "libnvidia-ml.so.1") -> None:
        try:
            self._library = ctypes.CDLL(library)
        except OSError as error:
            raise NvmlError(str(error)) from error
        self._library.nvmlErrorString.restype = ctypes.c_char_p
        self._call("nvmlInit_v2")

    def gpus(self) -> list[Reading]:
        return [self._gpu(index) for index in range(self._number("nvmlDeviceGetCount_v2"))]

    def answering_gpus(self) -> list[Reading]:
        answering = []
        with suppress(NvmlError):
            for index in range(self._number("nvmlDeviceGetCount_v2")):
                with suppress(NvmlError):
                    answering.append(self._gpu(index))
        return answering

    def layout(self) -> list[Gpu]:
        """The GPUs with their MIG devices."""
        return [self._laid_out(gpu) for gpu in self.gpus()]

    def versions(self) -> tuple[str, int]:
        """Of the driver and of CUDA."""
        return self._text("nvmlSystemGetDriverVersion"), self._number("nvmlSystemGetCudaDriverVersion")

    def event_set(self) -> ctypes.c_void_p:
        """For the Xids of all GPUs, as far as the library can report them."""
        events = ctypes.c_void_p()
        with suppress(NvmlError):
            self._call("nvmlEventSetCreate", ctypes.byref(events))
            for gpu in self.gpus():
                self._call("nvmlDeviceRegisterEvents", self._handle(gpu.index), ctypes.c_uint64(_CRITICAL_XID), events)
        return events

    def new_xids(self, events: object) -> Iterator[tuple[str, int]]:
        """Each with the UUID of its GPU."""
        event = (ctypes.c_uint64 * 4)()  # its device, its type, its data, and the ids of its instances
        with suppress(NvmlError):
            while True:
                self._call("nvmlEventSetWait_v2", events, event, 0)
                yield self._text("nvmlDeviceGetUUID", ctypes.c_void_p(event[0])), event[2]

    def _laid_out(self, gpu: Reading) -> Gpu:
        device, pci, mode = self._handle(gpu.index), (ctypes.c_uint * _PCI_WORDS)(), ctypes.c_uint()
        self._call("nvmlDeviceGetPciInfo_v3", device, pci)
        is_capable = not self._library.nvmlDeviceGetMigMode(device, ctypes.byref(mode), ctypes.byref(ctypes.c_uint()))
        mig = tuple(self._mig_devices(device)) if mode.value else None
        return Gpu(gpu.uuid, gpu.minor, gpu.name, gpu.memory_mib, pci[_DEVICE_ID], is_mig_capable=is_capable, mig=mig)

    def _mig_devices(self, gpu: ctypes.c_void_p) -> Iterator[MigDevice]:
        for index in range(SLICES):
            device = ctypes.c_void_p()
            if not self._library.nvmlDeviceGetMigDeviceHandleByIndex(gpu, index, ctypes.byref(device)):
                uuid, name = (self._text(call, device) for call in ("nvmlDeviceGetUUID", "nvmlDeviceGetName"))
                yield MigDevice(uuid, name.split()[-1], self._number("nvmlDeviceGetGpuInstanceId", device))

    def _handle(self, index: int) -> ctypes.c_void_p:
        device = ctypes.c_void_p()
        self._call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(device))
        return device

    def _gpu(self, index: int) -> Reading:
        device, memory = self._handle(index), (ctypes.c_ulonglong * 3)()
        self._call("nvmlDeviceGetMemoryInfo", device, memory)
        return Reading(
            index=index,
            minor=self._number("nvmlDeviceGetMinorNumber", device),
            uuid=self._text("nvmlDeviceGetUUID", device),
            name=self._text("nvmlDeviceGetName", device),
            memory_mib=memory[0] >> 20,
            temperature_c=self._number("nvmlDeviceGetTemperature", device, 0),
            power_w=self._number("nvmlDeviceGetPowerUsage", device) / 1000,
        )

    def _number(self, function: str, *arguments: object) -> int:
        number = ctypes.c_uint()
        self._call(function, *arguments, ctypes.byref(number))
        return number.value

    def _text(self, function: str, *arguments: object) -> str:
        text = ctypes.create_string_buffer(96)
        self._call(function, *arguments, text, len(text))
        return text.value.decode()

    def _call(self, function: str, *arguments: object) -> None:
        if result := getattr(self._library, function)(*arguments):
            raise NvmlError(f"{function}: {self._library.nvmlErrorString(result).decode()}")
