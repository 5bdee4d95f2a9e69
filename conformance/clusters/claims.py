"""Folders that belong to a living process. Its lock dies with it, which tells a leftover from a neighbour's."""

import fcntl
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from conformance.errors import Inconclusive

PREFIX = "gpu-conformance-cluster-"
Remove = Callable[[Path], None]


def claim_folder(parent: Path, remove: Remove, mode: int = 0o700) -> tuple[Path, int]:
    """Remove the leftovers in `parent`, make a new folder there, and return it with the descriptor that holds it."""
    sweep(parent, remove)
    with _locked(parent.resolve(), fcntl.LOCK_EX):  # keeps a sweep away from a folder that is made but not yet held
        folder = parent / (PREFIX + secrets.token_hex(4))
        folder.mkdir(mode)
        holder = os.open(folder, os.O_RDONLY)
        fcntl.flock(holder, fcntl.LOCK_EX)
    return folder, holder


def sweep(parent: Path, remove: Remove) -> list[Path]:
    """Remove our folders in `parent` that nobody holds, and return them. One that resists is left for next time."""
    removed = []
    with _locked(parent.resolve(), fcntl.LOCK_EX):
        for folder in parent.glob(PREFIX + "*"):
            with suppress(OSError, Inconclusive), _locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
                if folder.lstat().st_uid == os.geteuid():
                    remove(folder)
                    removed.append(folder)
    return removed


def is_held(folder: Path) -> bool:
    try:
        with _locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def wait_for_release(folder: Path) -> None:
    with suppress(FileNotFoundError), _locked(folder, fcntl.LOCK_SH):
        pass


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
