"""`nvidia-driver init`: loads the module and offers the driver's files to the node."""

import os
import shutil
from pathlib import Path

from mocks.node import mounts
from mocks.node.hook import DRIVER_ROOT, LIBRARY, PROGRAM
from mocks.node.kernel import Kernel, make_device_files
from mocks.operands.lifetime import exit_on_sigterm, idle, wait_for

_STATUS = Path("/run/nvidia/validations/.driver-daemons-status")


def offer_files(kernel: Kernel) -> None:
    DRIVER_ROOT.mkdir(exist_ok=True)
    mounts.mount("tmpfs", str(DRIVER_ROOT), "tmpfs")
    versioned = DRIVER_ROOT / LIBRARY.replace(".so.1", f".so.{kernel.driver_version}")
    for folder in (versioned.parent, (DRIVER_ROOT / PROGRAM).parent, DRIVER_ROOT / "dev", DRIVER_ROOT / "lib/firmware"):
        folder.mkdir(parents=True)
    shutil.copy(f"/{PROGRAM}", DRIVER_ROOT / PROGRAM)
    shutil.copy(f"/{LIBRARY}", versioned)
    (DRIVER_ROOT / LIBRARY).symlink_to(versioned.name)
    make_device_files(DRIVER_ROOT / "dev", [int(gpu["minor"]) for gpu in kernel.gpus])


def withdraw(kernel: Kernel) -> None:
    kernel.unload()
    mounts.unmount_all(str(DRIVER_ROOT))


def main() -> None:
    exit_on_sigterm()
    kernel, digest = Kernel(), os.environ.get("DRIVER_CONFIG_DIGEST", "")
    _STATUS.parent.mkdir(exist_ok=True)
    _STATUS.write_text("NotReady")
    try:
        if digest and kernel.loaded and kernel.digest == digest:
            print("the module is already loaded with this configuration")
        else:
            withdraw(kernel)
            wait_for("the module to build", lambda: not kernel.held)
            offer_files(kernel)
            kernel.load(digest)
            print(f"loaded driver {kernel.driver_version}")
        _STATUS.write_text("Ready")
        idle()
    finally:
        withdraw(kernel)
        print("unloaded the driver")


if __name__ == "__main__":
    main()
