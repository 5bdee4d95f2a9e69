"""`mps-control-daemon`, and with the argument `ask`, `nvidia-cuda-mps-control`. A socket stands in for MPS."""

import os
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from conformance.gpus.sharing import REPLICA, offered_devices
from mocks.node import mounts
from mocks.operands.configs import plugin_config
from mocks.operands.lifetime import exit_on_sigterm, reloads
from mocks.operands.nvml import Nvml

ROOT, VARIABLE = Path("/mps"), "CUDA_MPS_PIPE_DIRECTORY"


def pipes_of(resource: str) -> Path:
    return ROOT / resource / "pipe"


def answers(pipes: Path) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client, suppress(OSError):
        client.connect(str(pipes / "control"))
        return True
    return False


def control() -> None:
    for reload in reloads():
        config = plugin_config()
        devices = offered_devices(Nvml().layout(), config) if config.sharing == "mps" else {}
        with ExitStack() as daemons:
            for resource in (resource for resource, ids in devices.items() if REPLICA in ids[0]):
                pipes_of(resource).mkdir(parents=True, exist_ok=True)
                (address := pipes_of(resource) / "control").unlink(missing_ok=True)
                daemons.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(str(address))
                print(f"controlling {len(devices[resource])} shares of {resource}")
            reload.wait()


def main() -> None:
    exit_on_sigterm()
    if sys.argv[1:] == ["ask"]:
        sys.exit(0 if answers(Path(os.environ.get(VARIABLE, ""))) else "cannot find the MPS control daemon")
    if not os.path.ismount(ROOT):
        sys.exit(f"nothing is mounted at {ROOT}")
    if sys.argv[1:] == ["mount-shm"]:
        mounts.unmount_all(f"{ROOT}/shm")
        (ROOT / "shm").mkdir(exist_ok=True)
        mounts.mount("shm", f"{ROOT}/shm", "tmpfs")
    else:
        control()


if __name__ == "__main__":
    main()
