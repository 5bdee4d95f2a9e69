"""`nvidia-toolkit`. The node already has its `nvidia` runtime, so there is nothing to install."""

import os
import sys

from mocks.node.hook import LIBRARY
from mocks.operands.lifetime import exit_on_sigterm, idle


def main() -> None:
    exit_on_sigterm()
    library = os.path.join(os.environ.get("DRIVER_ROOT_CTR_PATH", "/driver-root"), LIBRARY)
    if not os.path.exists(library):
        sys.exit(f"the driver's library is not at {library}")
    print("the nvidia runtime is ready")
    idle()


if __name__ == "__main__":
    main()
