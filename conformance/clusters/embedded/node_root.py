"""The filesystem of a node: the host's programs, and otherwise empty and in memory."""

import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from conformance.clusters.embedded import linux
from conformance.clusters.embedded.cgroups import Hierarchy
from conformance.clusters.embedded.plan import KUBELET_SYSCTLS, NODE_CONFIG

_FOLDERS = (
    "etc",
    "root",
    "tmp",
    "run/cdi",
    "var/log",
    "var/lib",
    "proc",
    "sys",
    "dev",
    "usr",
    ".usr/upper",
    ".usr/work",
)
_FROM_HOST_ETC = ("alternatives", "ld.so.cache", "protocols", "services")
# kmsg is a second null device: the kubelet insists on one, and the host's log is none of its business.
_DEVICES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "tty": (5, 0),
    "kmsg": (1, 3),
}


def enter_node_root(node_folder: Path, mounts: Mapping[str, str], hierarchies: Sequence[Hierarchy]) -> None:
    root = node_folder / "root"
    linux.mount("tmpfs", root, "tmpfs", options="mode=755")
    for name in _FOLDERS:
        (root / name).mkdir(parents=True)
    (root / "var/run").symlink_to("../run")
    _add_host_programs(root)
    _add_etc(root / "etc", node_folder / "config")
    _add_devices(root / "dev")
    _add_proc(root)
    _add_sys(root / "sys", hierarchies)
    for target, source in {NODE_CONFIG: str(node_folder / "config"), **mounts}.items():
        (root / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
        linux.bind(source, root / target.lstrip("/"), read_only=target != NODE_CONFIG)
    linux.replace_root(root)
    linux.mount("", "/", flags=linux.SHARED | linux.RECURSIVE)


def _add_host_programs(root: Path) -> None:
    os.chdir(root)  # overlay options cannot quote a path
    linux.mount("overlay", "usr", "overlay", options="lowerdir=/usr,upperdir=.usr/upper,workdir=.usr/work")
    for name in ("bin", "sbin", "lib", "lib64"):
        on_host = Path("/", name)
        if on_host.is_symlink():
            (root / name).symlink_to(on_host.readlink())
        elif on_host.is_dir():
            (root / name).mkdir()
            linux.bind(on_host, root / name, read_only=True)


def _add_etc(etc: Path, config: Path) -> None:
    for name in _FROM_HOST_ETC:
        on_host = Path("/etc", name)
        if on_host.is_dir():
            shutil.copytree(on_host, etc / name, symlinks=True)
        elif on_host.exists():
            shutil.copyfile(on_host, etc / name)
    shutil.copytree(config / "etc", etc, dirs_exist_ok=True)


def _add_devices(dev: Path) -> None:
    linux.mount("tmpfs", dev, "tmpfs", options="mode=755")
    for name, numbers in _DEVICES.items():
        os.mknod(dev / name, stat.S_IFCHR, os.makedev(*numbers))
        (dev / name).chmod(0o666)
    (dev / "log").touch()
    (dev / "shm").mkdir()
    (dev / "pts").mkdir()
    linux.mount("devpts", dev / "pts", "devpts", options="newinstance,ptmxmode=0666")
    (dev / "ptmx").symlink_to("pts/ptmx")
    (dev / "fd").symlink_to("/proc/self/fd")


def _add_proc(root: Path) -> None:
    settings = root / "proc/sys"
    linux.mount("proc", root / "proc", "proc")
    linux.bind(settings, settings)
    linux.bind(settings / "net", settings / "net")  # these belong to the node's own network namespace
    linux.mount("", settings, flags=linux.REMOUNT | linux.BIND | linux.READ_ONLY)
    for name, value in KUBELET_SYSCTLS.items():
        stand_in = root / "run" / name.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        if (settings / name).exists():
            linux.bind(stand_in, settings / name)


def _add_sys(sys: Path, hierarchies: Sequence[Hierarchy]) -> None:
    linux.mount("sysfs", sys, "sysfs", linux.READ_ONLY)
    if not any(hierarchy.is_only_v2 for hierarchy in hierarchies):
        linux.mount("tmpfs", sys / "fs/cgroup", "tmpfs", options="mode=755")
    for hierarchy in hierarchies:
        target = sys / hierarchy.mount_point.relative_to("/sys")
        target.mkdir(exist_ok=True)
        linux.mount("cgroup", target, "cgroup" if hierarchy.controllers else "cgroup2", options=hierarchy.controllers)
        for controller in target.name.split(",") if "," in target.name else ():
            target.with_name(controller).symlink_to(target.name)
