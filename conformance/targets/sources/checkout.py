"""NVIDIA's software, from checkouts and the executables that the user built from them."""

import shutil
import subprocess
from pathlib import Path

from conformance.errors import UsageError
from conformance.gpus.pauses import PAUSES_WITHOUT_A_MODULE
from conformance.images.base import base_image
from conformance.images.executables import program_files
from conformance.images.oci import Image, digest_of, folder_digest, layer
from conformance.images.stand_ins import stand_in_image
from conformance.programs.architecture import Architecture
from conformance.targets.contracts import Version
from conformance.targets.setups import DRA_CONTROLLER, DRA_PLUGIN
from conformance.targets.target import DRA_DRIVER, OPERATOR, reference_for

_OPERATOR_CHART = "deployments/gpu-operator"
_PUBLISHES_NODE_FEATURES = (0, 19)  # from this version on, feature discovery does by default
_NEEDS_A_MODULE_TO_PAUSE = (0, 12)  # of the driver manager
HOOK_PROGRAMS = ("manage-crds", "cleanup-gpuclusters")
REPLACING = {  # the executables that take a stand-in's place
    "validator": ("nvidia-validator",),
    "device-plugin": ("nvidia-device-plugin",),
    "feature-discovery": ("gpu-feature-discovery",),
    DRA_DRIVER: (DRA_PLUGIN, "compute-domain-kubelet-plugin", DRA_CONTROLLER),
}
_FROM_CHECKOUT = {
    OPERATOR: {"opt/gpu-operator": "assets", "opt/gpu-operator/manifests": "manifests"},
    "validator": {"opt/validator/manifests": "validator/manifests"},
    DRA_DRIVER: {"templates": "templates", "usr/bin/kubelet-plugin-prestart.sh": "hack/kubelet-plugin-prestart.sh"},
}


def chart_in(checkout: Path, role: str, option: str = "--checkout") -> Path:
    if role == OPERATOR:
        project, chart, other = "NVIDIA/gpu-operator", _OPERATOR_CHART, "assets"
    else:
        project, chart, other = "kubernetes-sigs/dra-driver-nvidia-gpu", "deployments/helm/*dra-driver*", "templates"
    remedy = f"give the root of a {project} checkout"
    if not checkout.is_dir():
        raise UsageError(f"{option} {checkout} is not a folder; {remedy}")
    for needed in (f"{chart}/Chart.yaml", other):
        if not any(checkout.glob(needed)):
            raise UsageError(f"{option} {checkout} has no {needed}; {remedy}")
    return min(checkout.glob(f"{chart}/Chart.yaml")).parent


def operator_image(checkout: Path, binaries: Path, architecture: Architecture, option: str = "--binaries") -> Image:
    operator = binaries / "gpu-operator"
    if not operator.is_file():
        raise UsageError(f"{option} {binaries} has no gpu-operator; give the folder that holds the built executable")
    programs = [operator, *(binaries / name for name in HOOK_PROGRAMS if (binaries / name).is_file())]
    files = program_files(programs, architecture) | _checked_out(OPERATOR, checkout)
    files |= {f"opt/gpu-operator/{crd.name}": crd for crd in sorted(checkout.glob(f"{_OPERATOR_CHART}/**/crds/*.yaml"))}
    own, environment = layer("gpu-operator", files), {"NVIDIA_VISIBLE_DEVICES": "void"}
    return base_image(reference_for(OPERATOR), architecture, own, ["gpu-operator"], environment, user="1000:1000")


def operand_image(
    role: str, programs: list[Path], checkout: Path | None, architecture: Architecture, version: Version = ()
) -> Image:
    """The stand-in's image, with real programs in the place of its own. It acts like that version of the real one."""
    files = program_files(programs, architecture) | (_checked_out(role, checkout) if checkout and programs else {})
    return stand_in_image(role, reference_for(role), architecture, files, _variables_of(role, version))


def digests_of_files(role: str, checkout: Path) -> dict[str, str]:
    """Of what that role's image takes from the checkout, by its path there."""
    sources = [Path(source) for source in _checked_out(role, checkout).values()]
    return {str(path.relative_to(checkout)): (folder_digest if path.is_dir() else digest_of)(path) for path in sources}


def revision_of(checkout: Path) -> str:
    if not (shutil.which("git") and (checkout / ".git").exists()):
        return ""
    command = ["git", "-C", str(checkout), "describe", "--always", "--exclude=*", "--abbrev=12", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def _variables_of(role: str, version: Version) -> dict[str, str]:
    """They tell a stand-in how that version behaves."""
    if role == "feature-discovery" and version >= _PUBLISHES_NODE_FEATURES:
        return {"USE_NODE_FEATURE_API": "true"}
    if role == "driver-manager" and () < version < _NEEDS_A_MODULE_TO_PAUSE:
        return {PAUSES_WITHOUT_A_MODULE: "true"}
    return {}


def _checked_out(role: str, checkout: Path) -> dict[str, Path | str]:
    sources = {inside: checkout / source for inside, source in _FROM_CHECKOUT.get(role, {}).items()}
    return {inside: source for inside, source in sources.items() if source.exists()}
