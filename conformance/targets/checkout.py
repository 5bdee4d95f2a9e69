"""NVIDIA's GPU Operator, from a checkout and the executables that the user built from it."""

import shutil
import subprocess
from pathlib import Path

from conformance.errors import UsageError
from conformance.images.base import base_image
from conformance.images.executables import require_runnable
from conformance.images.oci import Image, layer
from conformance.programs.architecture import Architecture
from conformance.targets.target import OPERATOR, reference_for

_CHART = "deployments/gpu-operator"
_FOLDERS = {"opt/gpu-operator": "assets", "opt/gpu-operator/manifests": "manifests"}
_HOOK_PROGRAMS = ("manage-crds", "cleanup-gpuclusters")


def chart_in(checkout: Path) -> Path:
    remedy = "give the root of a NVIDIA/gpu-operator checkout"
    if not checkout.is_dir():
        raise UsageError(f"--checkout {checkout} is not a folder; {remedy}")
    for needed in (f"{_CHART}/Chart.yaml", "assets"):
        if not (checkout / needed).exists():
            raise UsageError(f"--checkout {checkout} has no {needed}; {remedy}")
    return checkout / _CHART


def operator_image(checkout: Path, binaries: Path, architecture: Architecture) -> Image:
    operator = binaries / "gpu-operator"
    if not operator.is_file():
        raise UsageError(f"--binaries {binaries} has no gpu-operator; give the folder that holds the built executable")
    programs = [operator, *(binaries / name for name in _HOOK_PROGRAMS if (binaries / name).is_file())]
    for program in programs:
        require_runnable(program, architecture)
    files: dict[str, Path | str] = {f"usr/bin/{program.name}": program for program in programs}
    files |= {inside: checkout / source for inside, source in _FOLDERS.items() if (checkout / source).is_dir()}
    files |= {f"opt/gpu-operator/{crd.name}": crd for crd in sorted(checkout.glob(f"{_CHART}/**/crds/*.yaml"))}
    own, environment = layer("gpu-operator", files), {"NVIDIA_VISIBLE_DEVICES": "void"}
    return base_image(reference_for(OPERATOR), architecture, own, ["gpu-operator"], environment, user="1000:1000")


def revision_of(checkout: Path) -> str:
    if not (shutil.which("git") and (checkout / ".git").exists()):
        return ""
    command = ["git", "-C", str(checkout), "describe", "--always", "--exclude=*", "--abbrev=12", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
