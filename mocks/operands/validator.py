"""`nvidia-validator`: checks the COMPONENT and leaves its marker file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from mocks.node.kernel import Kernel
from mocks.operands.kube import Kube
from mocks.operands.lifetime import exit_on_sigterm, idle, wait_for

_MARKERS = Path("/run/nvidia/validations")


def validate_driver() -> str:
    if not Kernel().setting("preinstalled"):
        wait_for("the driver container", (_MARKERS / ".driver-ctr-ready").exists)
    wait_for("the kernel module", Path("/sys/module/nvidia/refcnt").exists)
    root = os.environ.get("DRIVER_INSTALL_DIR", "/run/nvidia/driver")
    settings = {
        "IS_HOST_DRIVER": "false",
        "NVIDIA_DRIVER_ROOT": root,
        "DRIVER_ROOT_CTR_PATH": "/driver-root",
        "NVIDIA_DEV_ROOT": root,
        "DEV_ROOT_CTR_PATH": "/driver-root",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


def validate_injection() -> str:
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode:
        sys.exit("this container has no working nvidia-smi")
    return ""


def validate_plugin() -> str:
    kube, node = Kube(), f"/api/v1/nodes/{os.environ['NODE_NAME']}"
    wait_for("the node to offer GPUs", lambda: int(kube.get(node)["status"]["capacity"].get("nvidia.com/gpu", 0)))
    return ""


_CHECKS = {"driver": validate_driver, "toolkit": validate_injection, "cuda": lambda: "", "plugin": validate_plugin}


def main() -> None:
    exit_on_sigterm()
    component = os.environ.get("COMPONENT", "")
    if component == "metrics":  # the node status exporter
        idle()
    if component not in _CHECKS:
        sys.exit(f"this stand-in validates {', '.join(_CHECKS)}, not {component!r}")
    draft = _MARKERS / f".{component}-{os.uname().nodename}"
    draft.write_text(_CHECKS[component]())
    draft.replace(_MARKERS / f"{component}-ready")
    print(f"{component} is ready")


if __name__ == "__main__":
    main()
