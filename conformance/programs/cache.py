"""A build-once cache that parallel workers can share."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from conformance.errors import UsageError


def cache_root() -> Path:
    return _own_folder("CACHE", ".cache")


def state_root() -> Path:
    """For records of what is still running, which must survive the deletion of the cache."""
    return _own_folder("STATE", ".local/state")


def _own_folder(purpose: str, in_home: str) -> Path:
    if chosen := os.environ.get(f"GPU_CONFORMANCE_{purpose}"):
        return Path(chosen).resolve()
    return Path(os.environ.get(f"XDG_{purpose}_HOME") or Path.home() / in_home).resolve() / "gpu-conformance"


def cached(name: str, inputs: Iterable[str | Path], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled for these inputs. A path counts by its content."""
    folder = cache_root() / f"{name}-{fingerprint(inputs)}"
    # Built in place, because conda prefixes cannot be renamed; the marker tells a whole entry from a cut-off one.
    complete = folder.with_name(folder.name + ".complete")
    if complete.exists() and folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_name(folder.name + ".lock")).acquire()
    except OSError as error:
        raise UsageError(
            f"cannot write the cache at {folder.parent} ({error.strerror}); set GPU_CONFORMANCE_CACHE to another folder"
        ) from error
    with lock:
        if not (complete.exists() and folder.is_dir()):
            complete.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder


def fingerprint(inputs: Iterable[str | Path]) -> str:
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(item.encode() + b"\0")
            continue
        for file in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if file.is_file() and "__pycache__" not in file.parts:
                with file.open("rb") as content:
                    digest.update(bytes(file.relative_to(item)) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def announce(activity: str) -> None:
    """Tell the user about one-off work that would otherwise look like a hang."""
    print(f"gpu-conformance: {activity}", file=sys.stderr, flush=True)
