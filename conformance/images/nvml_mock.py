"""Getting the library of nvml-mock, NVIDIA's own mock."""

import re
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path

from conformance.errors import UsageError
from conformance.images.executables import require_runnable
from conformance.images.oci import Image
from conformance.images.registries import obtain
from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached

PINNED_IMAGE = "ghcr.io/nvidia/nvml-mock:0.3.0"
MOST_GPUS = 8
_NAME = "libnvidia-ml.so.1"


def nvml_mock_library(source: str, mirrors: Mapping[str, str], architecture: Architecture) -> Path:
    """A copy in the cache, whose path changes with its content."""
    if re.search(r"\.so(\.\d+)*$", source):
        require_runnable(Path(source), architecture)
        return cached("nvml-mock", [Path(source)], lambda folder: _copy(source, folder)) / _NAME
    image = obtain(source, "nvml-mock", architecture, mirrors)
    library = cached("nvml-mock", [image.id], lambda folder: _extract(image, source, folder)) / _NAME
    require_runnable(library, architecture)
    return library


def _copy(source: str, folder: Path) -> None:
    shutil.copy(source, folder / _NAME)


def _extract(image: Image, source: str, folder: Path) -> None:
    for layer in reversed(image.layers):
        with tarfile.open(layer.archive) as archive:
            for member in archive:
                if member.isfile() and re.search(r"(^|/)usr/local/lib/libnvidia-ml\.so\.", member.name):
                    content = archive.extractfile(member)
                    assert content
                    (folder / _NAME).write_bytes(content.read())
                    return
    raise UsageError(f"{source} has no /usr/local/lib/libnvidia-ml.so; give an image of nvml-mock, or its library")
