"""`nvidia-driver init`: loads the module and offers the driver's files to the node."""

import os
import sys
import time
from pathlib import Path

from mocks.node import mounts
from mocks.node.driver_root import offer_files
from mocks.node.hook import DRIVER_ROOT
from mocks.node.kernel import Kernel
from mocks.operands.lifetime import exit_on_sigterm, idle, wait_for

_STATUS = Path("/run/nvidia/validations/.driver-daemons-status")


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
            wait_for("the module to build", lambda: not kernel.setting("held"))
            if kernel.setting("broken"):
                sys.exit("the module did not build")
            offer_files(kernel, Path("/"))
            if seconds := kernel.setting("slow"):
                kernel.begin_loading()
                time.sleep(float(seconds))
            kernel.load(digest)
            print(f"loaded driver {kernel.driver_version}")
        _STATUS.write_text("Ready")
        idle()
    finally:
        if kernel.loaded and kernel.in_use:
            print("the module is in use, and stays")
        else:
            withdraw(kernel)
            print("unloaded the driver")


if __name__ == "__main__":
    main()
