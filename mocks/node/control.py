"""The node's side of the hardware faults. Every command prints the resulting state as JSON."""

import base64
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mocks.node import mounts, nvml_mock
from mocks.node.driver_root import copy_files, link_libraries, offer_files
from mocks.node.hook import DRIVER_ROOT, OPT, PREFIX, PROGRAM
from mocks.node.kernel import ON_NODE, Kernel, make_device_files

_DRIVER_FILES = Path("/opt/mock-code-driver")


def boot(kernel: Kernel) -> None:
    kernel.boot(sys.stdin.read())
    mounts.bind(str(ON_NODE / "sys-module"), "/sys/module")
    make_device_files(Path("/dev"), [int(gpu["minor"]) for gpu in kernel.gpus])
    for folder in ("/dev/vfio", "/lib/modules"):
        with suppress(OSError):
            Path(folder).mkdir()
    with suppress(OSError):  # the node shows the programs of the machine below it, which may have a real driver
        Path("/", PREFIX, PROGRAM).unlink()
    install_toolkit()
    start_drivers(kernel)


def install_toolkit() -> None:
    """Where the operator deploys no toolkit, NVIDIA's device plugin names the node's own in its CDI specs."""
    program, code = Path("/usr/bin/nvidia-ctk"), os.environ["PYTHONPATH"]
    program.unlink(missing_ok=True)
    program.write_text(f'#!/bin/sh\nshift\nPYTHONPATH={code} exec {sys.executable} -m mocks.node.cdi_hook "$@"\n')
    program.chmod(0o755)


def start_drivers(kernel: Kernel) -> None:
    """What the node's own system does at each boot."""
    Path("/run/mellanox/drivers").mkdir(parents=True, exist_ok=True)
    Path("/run/mellanox/drivers/.driver-ready").touch()
    if prefix := kernel.setting("preinstalled"):
        if Path(prefix) == DRIVER_ROOT / PREFIX:
            offer_files(kernel, _DRIVER_FILES)
        else:
            copy_files(kernel, _DRIVER_FILES, Path(prefix))
            if Path(prefix) == OPT:
                link_libraries(OPT)
        kernel.load()


def use_nvml_mock(kernel: Kernel) -> None:
    request, folder = json.load(sys.stdin), kernel.state / nvml_mock.FOLDER
    folder.mkdir()
    (folder / nvml_mock.LIBRARY).write_bytes(base64.b64decode(request["library"]))
    (folder / nvml_mock.LIBRARY).chmod(0o755)
    (folder / nvml_mock.CONFIG).write_text(json.dumps(request["config"]))


def install(kernel: Kernel) -> None:
    kernel.set("preinstalled", sys.stdin.read())
    start_drivers(kernel)


def add_paths(kernel: Kernel) -> None:
    """Give the node the paths of another distribution: empty files, and links to where things really are."""
    for name, target in json.load(sys.stdin).items():
        if not os.path.lexists(name):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).symlink_to(target) if target else Path(name).touch()


COMMANDS: dict[str, Callable[..., None]] = {
    "boot": boot,
    "install": install,
    "add-paths": add_paths,
    "use-nvml-mock": use_nvml_mock,
    "status": lambda kernel: None,
    "journal": lambda kernel: None,
    "load": Kernel.load,
    "unload": Kernel.unload,
    "hold": lambda kernel: kernel.set("held", "yes"),
    "release": lambda kernel: kernel.set("held"),
    "set": Kernel.set,
    "vanish": lambda kernel: kernel.set_vanished(True),
    "reappear": lambda kernel: kernel.set_vanished(False),
    "inject": lambda kernel: kernel.inject(**json.load(sys.stdin)),
    "heal": Kernel.heal,
}


def main() -> None:
    os.umask(0o022)
    kernel = Kernel(ON_NODE)
    COMMANDS[sys.argv[1]](kernel, *sys.argv[2:])
    toolkit_ready = os.path.exists("/run/nvidia/validations/toolkit-ready")
    state = {"loaded": kernel.loaded, "gpus": len(kernel.gpus), "faults": kernel.faults, "toolkit_ready": toolkit_ready}
    state["modules"] = kernel.modules
    state |= {name: kernel.setting(name) for name in ("held", "broken", "slow")}
    print(json.dumps({"journal": kernel.journal, "now": time.time()} if sys.argv[1] == "journal" else state))


if __name__ == "__main__":
    main()
