"""`nvidia-toolkit`. The node already has its `nvidia` runtime, so it installs only the CDI hook."""

import os
import shutil
import sys

from mocks.node.driver_root import find_prefix
from mocks.operands.lifetime import exit_on_sigterm, idle


def require_runtime() -> None:
    """The real one writes the runtime's configuration, and has it reloaded through its socket."""
    socket = os.environ.get("RUNTIME_SOCKET") or os.environ.get("CONTAINERD_SOCKET")
    if socket and not os.path.exists(socket):
        sys.exit(f"the runtime's socket is not at {socket}")
    for file in filter(None, map(os.environ.get, ("RUNTIME_CONFIG", "RUNTIME_DROP_IN_CONFIG"))):
        if not os.path.ismount(os.path.dirname(file)):
            sys.exit(f"{file} is not on the node")


def main() -> None:
    exit_on_sigterm()
    if not find_prefix(root := os.environ.get("DRIVER_ROOT_CTR_PATH", "/driver-root")):
        sys.exit(f"the driver is not at {root}")
    require_runtime()
    tools = os.path.join(os.environ.get("ROOT", "/usr/local/nvidia"), "toolkit")
    os.makedirs(tools, exist_ok=True)
    shutil.copy("/usr/bin/nvidia-cdi-hook", tools)
    print("the nvidia runtime is ready")
    idle()


if __name__ == "__main__":
    main()
