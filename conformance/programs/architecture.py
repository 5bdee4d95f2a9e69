"""The processors that nodes can have."""

import platform
from enum import Enum

from conformance.errors import UsageError


class Architecture(Enum):
    AMD64 = "amd64", "x86_64", "linux-64"
    ARM64 = "arm64", "aarch64", "linux-aarch64"

    def __init__(self, oci: str, machine: str, conda: str) -> None:
        self.oci, self.machine, self.conda = oci, machine, conda

    @classmethod
    def named(cls, name: str) -> "Architecture":
        for architecture in cls:
            if name in (architecture.oci, architecture.machine):
                return architecture
        raise UsageError(f"nodes with the processor {name} are not supported; use x86-64 or arm64")

    @classmethod
    def of_host(cls) -> "Architecture":
        return cls.named(platform.machine())

    @property
    def runs_on_host(self) -> bool:
        return (platform.system(), platform.machine()) == ("Linux", self.machine)
