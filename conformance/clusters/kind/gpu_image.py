"""A node image plus the mocks. Adding them to a running node would restart containerd under the control plane."""

import json
import shutil
import tomllib
from collections.abc import Callable
from pathlib import Path

import tomli_w

from conformance.clusters.audit import AUDIT_POLICY
from conformance.clusters.commands import feed
from conformance.clusters.gpu_node import node_files, with_fake_kernel
from conformance.clusters.kind.configuration import AUDIT_FOLDER
from conformance.clusters.kind.docker import KEEPER, docker, file_in_image, has_image
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.pools import NodePool
from conformance.errors import UsageError
from conformance.images.oci import REPOSITORY, layer
from conformance.programs.architecture import Architecture
from conformance.programs.cache import fingerprint

REGISTRY_HOSTS = "/etc/containerd/certs.d"
_CONFIG = "/etc/containerd/config.toml"


def gpu_image(node_image: str, architecture: Architecture) -> str:
    mocks = node_files(architecture)
    recipe = [docker("image", "inspect", "--format={{.Id}}", node_image), *map(str, mocks.values())]
    reference = f"{REPOSITORY}/gpu-node:{fingerprint([*recipe, AUDIT_POLICY, Path(__file__)])}"
    if not has_image(reference):
        settings = containerd_files(lambda path: file_in_image(node_image, path)) | {
            "/etc/os-release": NodePool().os_release
        }
        settings[f"{AUDIT_FOLDER}/policy.json"] = AUDIT_POLICY
        files: dict[str, Path | str] = {**mocks, **{path.lstrip("/"): text for path, text in settings.items()}}
        _extend(node_image, layer("gpu-node", files).archive, reference)
    return reference


def containerd_files(read: Callable[[str], str]) -> dict[str, str]:
    """Extend the node image's own settings, so that its cgroup driver, snapshotter and hooks stay."""
    try:
        config = tomllib.loads(read(_CONFIG))
        cri = config["plugins"]["io.containerd.grpc.v1.cri"]
        runtimes = cri["containerd"]["runtimes"]
        own_runtime, own_spec = runtimes["runc"], json.loads(read(runtimes["runc"]["base_runtime_spec"]))
    except (KeyError, ValueError) as error:
        raise UsageError(f"the node image's containerd is not set up as kind's ({error}); use another") from error
    files = {}
    for handler in ("runc", "nvidia"):
        path = f"/etc/containerd/mock-{handler}.json"
        files[path] = json.dumps(with_fake_kernel(own_spec, inject_driver=handler == "nvidia"))
        runtimes[handler] = own_runtime | {"base_runtime_spec": path}
    cri |= {"enable_cdi": True, "registry": {"config_path": REGISTRY_HOSTS}}
    return files | {_CONFIG: tomli_w.dumps(config)}


def _extend(image: str, archive: Path, reference: str) -> None:
    lifeline = Lifeline.start(KEEPER)
    try:
        container = lifeline.folder.name
        docker("create", f"--name={container}", image)
        with archive.open("rb") as files:
            feed(["docker", "cp", "-", f"{container}:/"], "`docker cp`", lambda to: shutil.copyfileobj(files, to))
        docker("commit", container, reference, seconds=600)
    finally:
        lifeline.cut()
