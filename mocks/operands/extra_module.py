"""`nvidia-gds-driver install` and `nvidia-gdrcopy-driver install`: load one more module, until they are stopped."""

import sys

from mocks.node.hook import DRIVER_ROOT
from mocks.node.kernel import Kernel
from mocks.operands.lifetime import exit_on_sigterm, idle


def hold_module(name: str) -> None:
    kernel = Kernel()
    if not (kernel.loaded and (DRIVER_ROOT / "usr/src").is_dir()):
        sys.exit(f"cannot build {name} without the driver at {DRIVER_ROOT}")
    try:
        kernel.set_module(name, True)
        print(f"loaded {name}")
        idle()
    finally:
        kernel.set_module(name, False)


if __name__ == "__main__":
    exit_on_sigterm()
    hold_module(sys.argv[1])
