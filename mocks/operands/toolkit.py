"""`nvidia-toolkit`. The node already has its `nvidia` runtime, so it installs only the CDI hook."""

import os
import shutil
import sys

from mocks.node.hook import LIBRARY
from mocks.operands.lifetime import exit_on_sigterm, idle


def main() -> None:
    exit_on_sigterm()
    library = os.path.join(os.environ.get("DRIVER_ROOT_CTR_PATH", "/driver-root"), LIBRARY)
    if not os.path.exists(library):
        sys.exit(f"the driver's library is not at {library}")
    tools = os.path.join(os.environ.get("ROOT", "/usr/local/nvidia"), "toolkit")
    os.makedirs(tools, exist_ok=True)
    shutil.copy("/usr/bin/nvidia-cdi-hook", tools)
    print("the nvidia runtime is ready")
    idle()


if __name__ == "__main__":
    main()
