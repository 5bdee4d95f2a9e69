"""The system calls that Python 3.11 does not offer, or not in every build."""

import ctypes
import os
import platform
from pathlib import Path

NEW_MOUNTS, NEW_CGROUP, NEW_UTS, NEW_IPC = 0x20000, 0x2000000, 0x4000000, 0x8000000
NEW_USER, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE, SHARED = 1, 32, 4096, 16384, 1 << 18, 1 << 20

_DETACH, _PIDFD_OPEN = 2, 434
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}
_libc = ctypes.CDLL(None, use_errno=True)


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags), "unshare")


def enter(namespace: int) -> None:
    _checked(_libc.setns(namespace, 0), "enter a namespace")


def open_process(pid: int) -> int:
    """A descriptor that becomes readable when it ends. conda's Python has no `os.pidfd_open`."""
    descriptor: int = _libc.syscall(_PIDFD_OPEN, pid, 0)
    _checked(min(descriptor, 0), "watch a process")
    return descriptor


def mount(source: Path | str, target: Path | str, filesystem: str = "", flags: int = 0, options: str = "") -> None:
    arguments = os.fsencode(source), os.fsencode(target), filesystem.encode(), ctypes.c_ulong(flags)
    _checked(_libc.mount(*arguments, os.fsencode(options) or None), f"mount {filesystem or source} on {target}")


def bind(source: Path | str, target: Path | str, read_only: bool = False) -> None:
    mount(source, target, flags=BIND)
    if read_only:
        mount("", target, flags=REMOUNT | BIND | READ_ONLY)


def replace_root(new_root: Path) -> None:
    os.chdir(new_root)
    _checked(_libc.syscall(_PIVOT_ROOT[platform.machine()], b".", b"."), "pivot_root")
    _checked(_libc.umount2(b".", _DETACH), "unmount the old root")
    os.chdir("/")


def _checked(result: int, action: str) -> None:
    if result:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot {action}: {os.strerror(code)}")
