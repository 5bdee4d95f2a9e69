"""Refuses an executable that the nodes could not run."""

from pathlib import Path

from conformance.errors import UsageError
from conformance.programs.architecture import Architecture

_ELF_MACHINES = {3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS", b"MZ": "Windows"}
_LINUX_ABIS = (0, 3)


def require_runnable(program: Path, architecture: Architecture) -> None:
    try:
        with program.open("rb") as file:
            header = file.read(20)
    except OSError as error:
        raise UsageError(f"cannot read {program} ({error.strerror}); check its permissions") from error
    if header.startswith(b"\x7fELF") and len(header) == 20:
        system = "linux" if header[7] in _LINUX_ABIS else "another Unix"
        built_for = f"{system}/{_ELF_MACHINES.get(int.from_bytes(header[18:], 'little'), 'another processor')}"
    else:
        built_for = next((name for magic, name in _OTHER_SYSTEMS.items() if header.startswith(magic)), "")
    if built_for != f"linux/{architecture.oci}":
        problem = f"is built for {built_for}" if built_for else "is not a compiled program"
        raise UsageError(f"{program} {problem}; build it with GOOS=linux GOARCH={architecture.oci} CGO_ENABLED=0")
