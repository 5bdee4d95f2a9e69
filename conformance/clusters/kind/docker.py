"""The user's Docker engine, and the containers that we own in it."""

import json
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from conformance.clusters.commands import feed, output_of
from conformance.errors import Inconclusive, UsageError
from conformance.images.archives import write_archive
from conformance.images.oci import Image
from conformance.programs.cache import fingerprint, state_root

KEEPER = "conformance.clusters.kind.keeper"
# runc freezes a cgroup for a moment while it changes it. Killed in that moment, a node on cgroup v1 would never end.
_THAW = """
kill -STOP -1
shopt -s globstar
for state in /sys/fs/cgroup/freezer/**/freezer.state; do echo THAWED >"$state"; done
"""


def docker(*arguments: str, stdin: str = "", seconds: float = 60) -> str:
    return output_of(["docker", *arguments], f"`docker {' '.join(arguments)}`", stdin, seconds=seconds)


@cache
def engine_info() -> dict[str, Any]:
    """Raises UsageError unless there is an engine that can run the mocks."""
    if not shutil.which("docker"):
        raise UsageError("kind needs Docker; install it")
    try:
        info: dict[str, Any] = json.loads(docker("info", "--format", "{{json .}}", seconds=15))
        refusal = " ".join(info.get("ServerErrors") or [])
    except (Inconclusive, ValueError) as error:
        refusal = str(error)
    if "permission denied" in refusal:
        raise UsageError("you may not use the Docker engine; add your user to the group docker, and log in again")
    if refusal or "ID" not in info:
        raise UsageError("no Docker engine answers; start it, or correct DOCKER_HOST")
    if any("rootless" in option for option in info.get("SecurityOptions") or []):
        raise UsageError("rootless Docker cannot make the mock GPUs' device files; use an engine that runs as root")
    return info


def has_image(reference: str) -> bool:
    try:
        return bool(docker("image", "inspect", "--format", "{{.Id}}", "--", reference))
    except Inconclusive:
        return False


def file_in_image(reference: str, path: str) -> str:
    """Its text, or nothing."""
    try:
        return docker("run", "--rm", "--network=none", "--entrypoint=cat", "--", reference, path)
    except Inconclusive:
        return ""


def load_image(image: Image) -> None:
    feed(["docker", "load", "--quiet"], "`docker load`", lambda stream: write_archive([image], stream))


def claims_folder() -> Path:
    """Holds a claim for each set of containers that we made in this engine. Their names start with the claim's."""
    folder = state_root() / f"docker-{fingerprint([engine_info()['ID']])}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def remove_claim(claim: Path) -> None:
    if containers := docker("ps", "--all", "--quiet", "--filter", f"name=^{claim.name}").split():
        for container in containers if engine_info()["CgroupVersion"] == "1" else ():
            with suppress(Inconclusive):  # it is not running
                docker("exec", container, "bash", "-c", _THAW)
        docker("rm", "--force", "--volumes", *containers, seconds=120)
    shutil.rmtree(claim)
