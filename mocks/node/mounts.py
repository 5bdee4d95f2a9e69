"""mount(2) without a mount program, which most images lack."""

import ctypes
import os

READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 32, 4096, 16384, 1 << 18
_DETACH = 2
_libc = ctypes.CDLL(None, use_errno=True)


def mount(source: str, target: str, filesystem: str = "", flags: int = 0) -> None:
    if _libc.mount(source.encode(), target.encode(), filesystem.encode(), ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), target)


def bind(source: str, target: str, flags: int = 0) -> None:
    """Bind privately, so that what is mounted below `target` later stays out of `source`."""
    mount(source, target, flags=BIND | flags)
    mount("", target, flags=PRIVATE | RECURSIVE)


def make_read_only(target: str) -> None:
    mount("", target, flags=REMOUNT | BIND | READ_ONLY)


def unmount_all(target: str) -> None:
    while _libc.umount2(target.encode(), _DETACH) == 0:
        pass
