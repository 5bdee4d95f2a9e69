"""What the embedded cluster needs of the machine."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from conformance.clusters.embedded.cgroups import own_hierarchies
from conformance.errors import UsageError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CONTROLLERS = frozenset({"cpu", "cpuset", "memory", "pids"})  # that the kubelet insists on
_TOOLS = {"ip": "iproute2", "nsenter": "util-linux", "unshare": "util-linux", "mount": "mount"}


def check_host() -> None:
    if sys.platform != "linux":
        raise UsageError("the embedded cluster needs 64-bit Linux; run the suite in a Linux virtual machine")
    require_x86_64("embedded")
    if os.geteuid() != 0:
        raise UsageError("the embedded cluster needs root; run the same command with sudo")
    for tool, package in _TOOLS.items():
        if not shutil.which(tool, path=SYSTEM_PATH):
            raise UsageError(f"the embedded cluster needs `{tool}`; install the {package} package")
    trial = ["unshare", "--net", "--mount", "--pid", "--fork", "--cgroup", "true"]
    if subprocess.run(trial, capture_output=True, env={"PATH": SYSTEM_PATH}).returncode:
        raise UsageError("this root user may not create namespaces; in a container, run it with --privileged")
    keeper_prefix()


def require_x86_64(provider: str) -> None:
    if platform.machine() != "x86_64":
        raise UsageError(f"the {provider} cluster's etcd and CoreDNS exist only for x86-64; use --provider kind")


def cgroup_version() -> int:
    return 2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1


def keeper_prefix() -> list[str]:
    """The command that gives the keeper a cgroup in which it can hand controllers down."""
    hierarchies = own_hierarchies()
    if not hierarchies or not all(os.access(hierarchy.own, os.W_OK) for hierarchy in hierarchies):
        raise UsageError("/sys/fs/cgroup is missing or read-only; in a container, run it with --privileged")
    if cgroup_version() == 1:
        return []
    own = hierarchies[0].own
    if Path("/run/systemd/system").is_dir():
        return ["systemd-run", "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    if missing := _CONTROLLERS.difference((own / "cgroup.controllers").read_text().split()):
        raise UsageError(f"this cgroup lacks the controllers {', '.join(sorted(missing))}; delegate them to it")
    return []
