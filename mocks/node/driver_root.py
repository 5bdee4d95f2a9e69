"""The driver's files, as an installed driver offers them to the node."""

import os
import shutil
from pathlib import Path

from mocks.node import mounts, nvml_mock
from mocks.node.hook import DRIVER_ROOT, LIBRARY, PREFIX, PROGRAM
from mocks.node.kernel import Kernel, make_device_files

_PREFIXES = (PREFIX, ".", "opt")  # below a driver's root, the folders that may hold bin/ and lib64/


def offer_files(kernel: Kernel, source: Path) -> None:
    """As the driver's container does."""
    DRIVER_ROOT.mkdir(parents=True, exist_ok=True)
    mounts.mount("tmpfs", str(DRIVER_ROOT), "tmpfs")
    for folder in ("dev", "lib/firmware", "usr/src"):
        (DRIVER_ROOT / folder).mkdir(parents=True)
    copy_files(kernel, source, DRIVER_ROOT / PREFIX)
    make_device_files(DRIVER_ROOT / "dev", [int(gpu["minor"]) for gpu in kernel.gpus])


def copy_files(kernel: Kernel, source: Path, prefix: Path) -> None:
    versioned = prefix / LIBRARY.replace(".so.1", f".so.{kernel.driver_version}")
    for folder in (versioned.parent, (prefix / PROGRAM).parent):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / PREFIX / PROGRAM, prefix / PROGRAM)
    nvidias = kernel.state / nvml_mock.FOLDER / nvml_mock.LIBRARY
    shutil.copy(nvidias if nvidias.exists() else source / PREFIX / LIBRARY, versioned)
    (prefix / LIBRARY).unlink(missing_ok=True)
    (prefix / LIBRARY).symlink_to(versioned.name)


def link_libraries(prefix: Path) -> None:
    """A system that keeps them there tells its dynamic linker, which is how NVIDIA's programs find them."""
    usual = Path("/", PREFIX, LIBRARY).parent
    usual.mkdir(exist_ok=True)
    for library in (prefix / LIBRARY).parent.glob("libnvidia-*"):
        (usual / library.name).unlink(missing_ok=True)
        (usual / library.name).symlink_to(os.path.relpath(library, usual))


def find_prefix(root: str) -> str:
    """Where below that root the driver is, or nothing."""
    return next((prefix for prefix in _PREFIXES if all(Path(root, prefix, f).exists() for f in (LIBRARY, PROGRAM))), "")
