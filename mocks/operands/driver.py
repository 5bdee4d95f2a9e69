"""`nvidia-driver`: with `init` it loads the module and offers the driver's files to the node."""

import os
import signal
import sys
import time
from pathlib import Path

from mocks.node import mounts
from mocks.node.driver_root import offer_files
from mocks.node.hook import DRIVER_ROOT
from mocks.node.kernel import Kernel, ModuleInUse
from mocks.operands.extra_module import hold_module
from mocks.operands.lifetime import exit_on_sigterm, idle, wait_for

_VALIDATIONS = Path("/run/nvidia/validations")
_STATUS = _VALIDATIONS / ".driver-daemons-status"
_PEER_MEMORY = "nvidia_peermem"


def withdraw(kernel: Kernel) -> None:
    kernel.unload(is_forced=False)
    mounts.unmount_all(str(DRIVER_ROOT))


def install(kernel: Kernel, digest: str) -> None:
    withdraw(kernel)
    wait_for("the module to build", lambda: not kernel.setting("held"))
    if kernel.setting("broken"):
        sys.exit("the module did not build")
    if kernel.setting("vfio"):
        sys.exit("the module found no GPU, since all are bound to vfio-pci")
    offer_files(kernel, Path("/"))
    if seconds := kernel.setting("slow"):
        kernel.begin_loading()
        time.sleep(float(seconds))
    kernel.load(digest)
    print(f"loaded driver {kernel.driver_version}")


def init() -> None:
    kernel, digest, token = Kernel(), os.environ.get("DRIVER_CONFIG_DIGEST", ""), os.urandom(8).hex()

    def shut_down(*_: object) -> None:
        try:
            if kernel.setting("container") == token:  # on a busy machine, its successor may be there already
                withdraw(kernel)
        except ModuleInUse:
            print("the module is in use, so the daemons have stopped but the container runs on")
        else:
            sys.exit(0)

    kernel.set("container", token)
    signal.signal(signal.SIGTERM, shut_down)
    _VALIDATIONS.mkdir(exist_ok=True)
    _STATUS.write_text("NotReady")
    if digest and kernel.loaded and kernel.digest == digest:
        print("the module is already loaded with this configuration")
    else:
        install(kernel, digest)
    _STATUS.write_text("Ready")
    idle()


def init_for_vgpus() -> None:
    """The real one takes seconds to unload, so the next pod's driver manager finds its module. This one leaves it."""
    install(kernel := Kernel(), "")
    kernel.set_module("nvidia_vgpu_vfio", True)
    idle()


def main() -> None:
    exit_on_sigterm()
    match sys.argv[1:]:
        case ["init", *_]:
            init()
        case ["vgpu", "init", *_]:
            init_for_vgpus()
        case ["reload_nvidia_peermem"]:
            network = Path("/run/mellanox/drivers/.driver-ready")
            wait_for("the network's driver", lambda: os.environ.get("USE_HOST_MOFED") == "true" or network.exists())
            wait_for("the driver", (_VALIDATIONS / ".driver-ctr-ready").exists)
            hold_module(_PEER_MEMORY)
        case ["probe_nvidia_peermem"]:
            sys.exit(0 if _PEER_MEMORY in Kernel().modules else f"{_PEER_MEMORY} is not loaded")
        case _:
            sys.exit(f"unknown command {sys.argv[1:]}")


if __name__ == "__main__":
    main()
