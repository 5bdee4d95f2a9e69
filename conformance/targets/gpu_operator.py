"""NVIDIA's GPU Operator, from a checkout and the executables that the user built from it."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.images.base import base_image
from conformance.images.executables import require_runnable
from conformance.images.oci import Image, layer
from conformance.targets.target import OPERATOR_IMAGE, Target

_CHART = "deployments/gpu-operator"
_FOLDERS = {"opt/gpu-operator": "assets", "opt/gpu-operator/manifests": "manifests"}
_HOOK_PROGRAMS = ("manage-crds", "cleanup-gpuclusters")


def gpu_operator_target(checkout: Path, binaries: Path, values: dict[str, Any]) -> Target:
    checkout, binaries = checkout.resolve(), binaries.resolve()
    if not checkout.is_dir():
        raise UsageError(f"--checkout {checkout} is not a folder; give the root of a NVIDIA/gpu-operator checkout")
    for needed in (f"{_CHART}/Chart.yaml", "assets"):
        if not (checkout / needed).exists():
            raise UsageError(f"--checkout {checkout} has no {needed}; give the root of a NVIDIA/gpu-operator checkout")
    operator = binaries / "gpu-operator"
    if not operator.is_file():
        raise UsageError(f"--binaries {binaries} has no gpu-operator; give the folder that holds the built executable")
    programs = [operator, *(binaries / name for name in _HOOK_PROGRAMS if (binaries / name).is_file())]
    for program in programs:
        require_runnable(program)

    def build_image() -> Image:
        files: dict[str, Path | str] = {f"usr/bin/{program.name}": program for program in programs}
        files |= {inside: checkout / source for inside, source in _FOLDERS.items() if (checkout / source).is_dir()}
        files |= {f"opt/gpu-operator/{crd.name}": crd for crd in sorted(checkout.glob(f"{_CHART}/**/crds/*.yaml"))}
        own = layer("gpu-operator", files)
        return base_image(OPERATOR_IMAGE, own, ["gpu-operator"], {"NVIDIA_VISIBLE_DEVICES": "void"}, user="1000:1000")

    with operator.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    details = {"checkout": str(checkout), "revision": _revision(checkout), "executable_sha256": digest}
    return Target("gpu-operator", checkout / _CHART, build_image, values, details)


def _revision(checkout: Path) -> str:
    if not (shutil.which("git") and (checkout / ".git").exists()):
        return ""
    command = ["git", "-C", str(checkout), "rev-parse", "--short=12", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
