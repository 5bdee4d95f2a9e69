"""The node's side of the faults that hit the whole machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

from mocks.node import mounts
from mocks.node.control import start_drivers
from mocks.node.hook import DRIVER_ROOT
from mocks.node.kernel import BOOT_ID, ON_NODE, Kernel

_CTR = ["ctr", "-n", "k8s.io"]
_IS_OFF = ON_NODE / "off"
# By what keeps running. The last has the addresses of kube-system's pods on kind.
_NEEDED_IN_RUN = {"containerd", "netns", "systemd", "lock", "log", "credentials", "xtables.lock", "cni-ipam-state"}
_CUTS = (["PREROUTING", "-i", "eth0", "-j", "DROP"], ["POSTROUTING", "-o", "eth0", "-j", "DROP"])


def restart_kubelet() -> None:
    """The node's init starts another."""
    _signal_kubelet(signal.SIGKILL)


def power_off() -> None:
    """kube-system is spared, because on kind it may hold the control plane."""
    _IS_OFF.touch()
    _signal_kubelet(signal.SIGSTOP)
    for container in _output(*_CTR, "containers", "list", "-q", 'labels."io.kubernetes.pod.namespace"!=kube-system'):
        subprocess.run([*_CTR, "tasks", "kill", "--all", "-s", "SIGKILL", container], capture_output=True)
    kernel = Kernel(ON_NODE)
    kernel.unload()
    kernel.set_vfio(False)
    kernel.replace_rows({"mig": []})  # the mode lasts, but not the instances
    mounts.unmount_all(str(DRIVER_ROOT))
    for folder in Path("/run").iterdir():
        if folder.name not in _NEEDED_IN_RUN and folder.is_dir() and not folder.is_symlink():
            shutil.rmtree(folder, ignore_errors=True)
    Path("/run/cdi").mkdir(exist_ok=True)


def power_on() -> None:
    if _IS_OFF.exists():
        (ON_NODE / "boot-id").write_text(f"{uuid.uuid4()}\n")
        mounts.bind(str(ON_NODE / "boot-id"), f"/proc/{BOOT_ID}")
        start_drivers(Kernel(ON_NODE))
        restart_kubelet()
        _IS_OFF.unlink()


def cut_off() -> None:
    for program, rule in product(_firewalls(), _CUTS):
        subprocess.run([program, "-w", "-t", "mangle", "-I", *rule], check=True)


def reconnect() -> None:
    for program, rule in product(_firewalls(), _CUTS):
        subprocess.run([program, "-w", "-t", "mangle", "-D", *rule], capture_output=True)


def reaches(host: str, port: str) -> None:
    try:
        socket.create_connection((host, int(port)), timeout=1).close()
    except OSError:
        print("no")
    else:
        print("yes")


def resume(task: str) -> None:
    """The container may be gone by now."""
    subprocess.run([*_CTR, "tasks", "kill", "-s", "SIGCONT", task], capture_output=True)


def task_state(task: str) -> None:
    listing = _output(*_CTR, "tasks", "list")
    with suppress(ValueError, OSError):
        print(Path(f"/proc/{listing[listing.index(task) + 1]}/stat").read_text().rpartition(") ")[2][0])


def kubelet_id() -> None:
    print(*_kubelets())


def _firewalls() -> list[str]:
    has_ipv6 = bool(_output("ip", "-6", "address", "show", "dev", "eth0", "scope", "global"))
    return ["iptables", *["ip6tables"] * has_ipv6]


def _kubelets() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [int(process.name)] if (process / "comm").read_text() == "kubelet\n" else []
    return found


def _signal_kubelet(number: int) -> None:
    for kubelet in _kubelets():
        os.kill(kubelet, number)


def _output(*command: str) -> list[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


COMMANDS: dict[str, Callable[..., None]] = {
    "restart-kubelet": restart_kubelet,
    "kubelet-id": kubelet_id,
    "power-off": power_off,
    "power-on": power_on,
    "cut-off": cut_off,
    "reconnect": reconnect,
    "reaches": reaches,
    "resume": resume,
    "task-state": task_state,
}

if __name__ == "__main__":
    if not ON_NODE.exists():  # elsewhere these commands would hit a real machine
        sys.exit("this is not a mock GPU node")
    COMMANDS[sys.argv[1]](*sys.argv[2:])
