"""Folders that belong to a living process. Its lock dies with it, which tells a leftover from a neighbour's."""

import fcntl
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "gpu-conformance-cluster-"


def claim_folder(parent: Path, remove: Callable[[Path], None], mode: int = 0o700) -> tuple[Path, int]:
    """Remove the leftovers in `parent`, make a new folder there, and return it with the descriptor that holds it."""
    # Locking the parent keeps a sweep away from a folder that is made but not yet held.
    with _locked(parent, fcntl.LOCK_EX):
        for other in parent.glob(PREFIX + "*"):
            with suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                if other.lstat().st_uid == os.geteuid():
                    remove(other)
        folder = parent / (PREFIX + secrets.token_hex(4))
        folder.mkdir(mode)
        holder = os.open(folder, os.O_RDONLY)
        fcntl.flock(holder, fcntl.LOCK_EX)
    return folder, holder


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder.resolve() if operation == fcntl.LOCK_EX else folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
