"""Putting the user's executables into an image."""

import re
from collections.abc import Sequence
from pathlib import Path

from conformance.errors import UsageError
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import GLIBC

_ELF_MACHINES = {3: "386", 21: "ppc64le", 40: "arm", 62: "amd64", 183: "arm64", 243: "riscv64"}
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS", b"MZ": "Windows"}
_LINUX_ABIS = (0, 3)


def program_files(programs: Sequence[Path], architecture: Architecture) -> dict[str, Path | str]:
    for program in programs:
        require_runnable(program, architecture)
    return {f"usr/bin/{program.name}": program for program in programs}


def require_runnable(program: Path, architecture: Architecture) -> None:
    content = _content(program)
    _require_platform(program, content[:20], architecture)
    needed = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)(?=\0)", content)), default=0)
    if needed > GLIBC:
        raise UsageError(f"{program} needs glibc 2.{needed}; build it for 2.{GLIBC}, as on Ubuntu 22.04")


def _content(program: Path) -> bytes:
    try:
        return program.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {program} ({error.strerror}); check its permissions") from error


def _require_platform(program: Path, header: bytes, architecture: Architecture) -> None:
    if header.startswith(b"\x7fELF") and len(header) == 20:
        system = "linux" if header[7] in _LINUX_ABIS else "another Unix"
        built_for = f"{system}/{_ELF_MACHINES.get(int.from_bytes(header[18:], 'little'), 'another processor')}"
    else:
        built_for = next((name for magic, name in _OTHER_SYSTEMS.items() if header.startswith(magic)), "")
    if built_for != f"linux/{architecture.oci}":
        problem = f"is built for {built_for}" if built_for else "is not a compiled program"
        raise UsageError(f"{program} {problem}; build it with GOOS=linux GOARCH={architecture.oci}")
