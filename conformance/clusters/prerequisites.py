"""What the providers need of a machine. Each check returns what it found, or raises UsageError with the remedy."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from conformance.clusters.embedded.host import cgroup_version, check_host
from conformance.clusters.kind.docker import engine_info
from conformance.clusters.simulated.provider import SimulatedProvider, check_simulation
from conformance.errors import UsageError
from conformance.programs.cache import announce, cache_root

_GIB = 1 << 30
_MIN_MEMORY, _MIN_DISK = 3 * _GIB, 6 * _GIB
_INOTIFY = {"max_user_instances": 512, "max_user_watches": 65536}


def _docker() -> str:
    info = engine_info()
    return f"{info['ServerVersion']} on {info['Architecture']}, cgroup v{info['CgroupVersion']}"


def _kind() -> str:
    if found := shutil.which("kind"):
        return found
    raise UsageError("it is not on PATH; install it, or use --provider kind to have it fetched")


def _root() -> str:
    check_host()
    return f"Linux, namespaces and cgroup v{cgroup_version()}"


def _namespaces() -> str:
    check_simulation()
    return "this user may create them"


def check_inotify(folder: Path = Path("/proc/sys/fs/inotify")) -> str:
    if not folder.is_dir():
        return "not checked, because the nodes run in a virtual machine"
    limits = {name: int((folder / name).read_text()) for name in _INOTIFY}
    if low := [f"fs.inotify.{name}={least}" for name, least in _INOTIFY.items() if limits[name] < least]:
        raise UsageError(f"several nodes or workers can run out of them; run `sudo sysctl {' '.join(low)}`")
    return ", ".join(f"{name} is {value}" for name, value in limits.items())


def check_memory(with_docker: bool = True) -> str:
    totals = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(UsageError):
        totals += [engine_info()["MemTotal"]] if with_docker else []
    if min(totals) < _MIN_MEMORY:
        raise UsageError(f"{min(totals) / _GIB:.1f} GiB is too little; give this machine, and Docker's, at least 3 GiB")
    return f"{min(totals) / _GIB:.0f} GiB"


def check_disk() -> str:
    free = shutil.disk_usage(next(folder for folder in (cache_root(), *cache_root().parents) if folder.exists())).free
    if free < _MIN_DISK:
        remedy = "free up 6 GiB, or set GPU_CONFORMANCE_CACHE to another disk"
        raise UsageError(f"the cache has only {free / _GIB:.1f} GiB to grow into; {remedy}")
    return f"{free / _GIB:.0f} GiB free for the cache"


# A name, its check, and the providers that cannot do without it.
PREREQUISITES: list[tuple[str, Callable[[], str], tuple[str, ...]]] = [
    ("Docker", _docker, ("kind",)),
    ("kind", _kind, ()),
    ("root", _root, ("embedded",)),
    ("namespaces", _namespaces, ("simulated",)),
    ("inotify limits", check_inotify, ()),
    ("memory", check_memory, ("kind", "embedded")),
    ("disk", check_disk, ()),
]


def check_machine(provider: str, has_several_nodes: bool) -> None:
    """Those of `doctor`'s checks that choosing a provider does not make. Only too little memory stops a run."""
    has_kubelets = provider != SimulatedProvider.name
    if has_kubelets:
        check_memory(with_docker=provider == "kind")
    advice: dict[str, Callable[[], str]] = {"disk": check_disk}
    advice |= {"inotify limits": check_inotify} if has_kubelets and has_several_nodes else {}
    for name, check in advice.items():
        try:
            check()
        except UsageError as problem:
            announce(f"{name}: {problem}")
