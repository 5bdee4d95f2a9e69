"""The few NVML calls that the stand-ins make."""

import ctypes
from contextlib import suppress
from dataclasses import dataclass


class NvmlError(Exception):
    pass


@dataclass(frozen=True)
class Gpu:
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

    def gpus(self) -> list[Gpu]:
        return [self._gpu(index) for index in range(self._number("nvmlDeviceGetCount_v2"))]

    def answering_gpus(self) -> list[Gpu]:
        answering = []
        with suppress(NvmlError):
            for index in range(self._number("nvmlDeviceGetCount_v2")):
                with suppress(NvmlError):
                    answering.append(self._gpu(index))
        return answering

    def _gpu(self, index: int) -> Gpu:
        device, memory = ctypes.c_void_p(), (ctypes.c_ulonglong * 3)()
        self._call("nvmlDeviceGetHandleByIndex_v2", index, ctypes.byref(device))
        self._call("nvmlDeviceGetMemoryInfo", device, memory)
        return Gpu(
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

    def _text(self, function: str, device: ctypes.c_void_p) -> str:
        text = ctypes.create_string_buffer(96)
        self._call(function, device, text, len(text))
        return text.value.decode()

    def _call(self, function: str, *arguments: object) -> None:
        if result := getattr(self._library, function)(*arguments):
            raise NvmlError(f"{function}: {self._library.nvmlErrorString(result).decode()}")
