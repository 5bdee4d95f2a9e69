"""The OCI `createContainer` hook of a GPU node.

It gives every container the fake /proc. With `--inject`, as the `nvidia` runtime, it also does the work of NVIDIA's
runtime wrapper. It runs for each container, so it imports little.
"""

import json
import os
import sys
from pathlib import Path

from mocks.node import mounts
from mocks.node.kernel import BOOT_ID, ON_NODE, Kernel, make_device_files

DRIVER_ROOT = Path("/run/nvidia/driver")
OPT = Path("/opt")  # the prefix of the driver on a system whose /usr is read-only
PREFIX, PROGRAM, LIBRARY = "usr", "bin/nvidia-smi", "lib64/libnvidia-ml.so.1"
INJECTED = {  # by the path in a container, that below the driver's prefix
    f"/usr/{PROGRAM}": PROGRAM,
    f"/usr/{LIBRARY}": LIBRARY,
    f"/usr/lib/{os.uname().machine}-linux-gnu/libnvidia-ml.so.1": LIBRARY,
}


def show_fake_kernel(root: str, may_configure_network: bool) -> None:
    # runc refuses mounts inside /proc, so the real one moves below a folder of links to it.
    proc = f"{root}/proc"
    mounts.bind(str(ON_NODE / "proc"), proc)
    mounts.mount("proc", f"{proc}/.real", "proc")
    mounts.bind(str(ON_NODE), f"{proc}/.mock")
    # A privileged container would otherwise be able to change the host's kernel settings.
    mounts.bind(f"{proc}/.real/sys", f"{proc}/.real/sys")
    if may_configure_network:  # as kube-proxy must; those settings belong to the node's own namespace
        mounts.bind(f"{proc}/.real/sys/net", f"{proc}/.real/sys/net")
    mounts.make_read_only(f"{proc}/.real/sys")
    if (ON_NODE / "boot-id").exists():
        mounts.bind(str(ON_NODE / "boot-id"), f"{proc}/.real/{BOOT_ID}")
    if os.path.ismount(f"{root}/sys"):
        mounts.make_read_only(f"{root}/sys")
        mounts.bind(str(ON_NODE / "sys-bus"), f"{root}/sys/bus")


def requested_minors(request: str, gpus: list[dict[str, str]]) -> list[int]:
    names = request.split(",")
    return [int(gpu["minor"]) for index, gpu in enumerate(gpus) if {"all", str(index), gpu["uuid"]} & set(names)]


def inject_driver(root: str, prefix: Path, minors: list[int]) -> None:
    contents = {Path(target): (prefix / source).read_bytes() for target, source in INJECTED.items()}
    os.chroot(root)  # so that the image's links cannot lead outside it
    os.umask(0)
    for file, content in contents.items():
        if not file.exists():
            os.makedirs(file.parent, 0o755, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o755)
    make_device_files(Path("/dev"), minors)


def main() -> None:
    if not ON_NODE.exists():  # a node without GPUs, or a control plane that started before they were added
        return
    bundle = Path(json.load(sys.stdin)["bundle"])
    spec = json.loads((bundle / "config.json").read_text())
    root = str(bundle / spec["root"]["path"])
    show_fake_kernel(root, may_configure_network=not spec["linux"].get("readonlyPaths"))
    environment = dict(entry.partition("=")[::2] for entry in spec["process"].get("env", []))
    request = environment.get("NVIDIA_VISIBLE_DEVICES", "")
    kernel = Kernel(ON_NODE)
    if "--inject" in sys.argv and request not in ("", "void") and kernel.loaded:
        prefix = Path(kernel.setting("preinstalled") or DRIVER_ROOT / PREFIX)
        inject_driver(root, prefix, requested_minors(request, kernel.gpus))


if __name__ == "__main__":
    main()
