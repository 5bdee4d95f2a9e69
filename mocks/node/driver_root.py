"""The driver's files, as an installed driver offers them to the node."""

import shutil
from pathlib import Path

from mocks.node import mounts, nvml_mock
from mocks.node.hook import DRIVER_ROOT, LIBRARY, PROGRAM
from mocks.node.kernel import Kernel, make_device_files


def offer_files(kernel: Kernel, source: Path) -> None:
    DRIVER_ROOT.mkdir(parents=True, exist_ok=True)
    mounts.mount("tmpfs", str(DRIVER_ROOT), "tmpfs")
    versioned = DRIVER_ROOT / LIBRARY.replace(".so.1", f".so.{kernel.driver_version}")
    for folder in (versioned.parent, (DRIVER_ROOT / PROGRAM).parent, DRIVER_ROOT / "dev", DRIVER_ROOT / "lib/firmware"):
        folder.mkdir(parents=True)
    shutil.copy(source / PROGRAM, DRIVER_ROOT / PROGRAM)
    nvidias = kernel.state / nvml_mock.FOLDER / nvml_mock.LIBRARY
    shutil.copy(nvidias if nvidias.exists() else source / LIBRARY, versioned)
    (DRIVER_ROOT / LIBRARY).symlink_to(versioned.name)
    make_device_files(DRIVER_ROOT / "dev", [int(gpu["minor"]) for gpu in kernel.gpus])
