"""A registry in Docker, from which the nodes of all workers pull. It is crane's own, so it needs no download."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from conformance.clusters.kind.docker import KEEPER, docker, has_image, load_image
from conformance.clusters.lifeline import Lifeline
from conformance.errors import UsageError
from conformance.images.base import base_image
from conformance.images.oci import REGISTRY, REPOSITORY, Image, layer
from conformance.images.registries import push
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import crane

_PORT = 5000
_NETWORK = "kind"


@dataclass(frozen=True)
class Registry:
    claim: Path  # its name is the container's

    @property
    def host_port(self) -> int:
        """Docker may choose another when the container joins a network."""
        return int(docker("port", self.claim.name, str(_PORT)).rpartition(":")[2])

    def serve(self, images: Sequence[Image]) -> None:
        with FileLock(self.claim / "lock"):
            for image in images:
                marker = self.claim / f"{image.reference.rpartition('/')[2]}@{image.id}"
                if not marker.exists():
                    push(image, image.reference.replace(REGISTRY, f"127.0.0.1:{self.host_port}", 1))
                    marker.touch()

    def url_for_nodes(self) -> str:
        """By address, which kind exempts from the user's proxy. The network exists once a cluster does."""
        with FileLock(self.claim / "lock"):
            if _NETWORK not in self._networks():
                docker("network", "connect", _NETWORK, self.claim.name)
            return f"http://{self._networks()[_NETWORK]['IPAddress']}:{_PORT}"

    def _networks(self) -> dict[str, Any]:
        return dict(json.loads(docker("inspect", "--format", "{{json .NetworkSettings.Networks}}", self.claim.name)))


@contextmanager
def running_registry(architecture: Architecture) -> Iterator[Registry]:
    program = layer("registry", {"usr/bin/crane": crane(architecture)})
    image = base_image("", architecture, program, ["crane", "registry", "serve", f"--address=:{_PORT}", "--disk=/tmp"])
    image = replace(image, reference=f"{REPOSITORY}/registry:{image.id[-12:]}")
    if not has_image(image.reference):
        load_image(image)
    lifeline = Lifeline.start(KEEPER)
    try:
        _start(image.reference, lifeline.folder.name)
        yield Registry(lifeline.folder)
    finally:
        lifeline.let_go()


def _start(image: str, name: str) -> None:
    from docker.errors import DockerException
    from testcontainers.core.config import testcontainers_config
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    testcontainers_config.ryuk_disabled = True  # it would be pulled, and the keeper does its job
    try:
        container = DockerContainer(image).with_name(name).waiting_for(LogMessageWaitStrategy("serving on port"))
        container.ports[str(_PORT)] = ("127.0.0.1", None)
        container.start()
    except (DockerException, OSError, RuntimeError) as error:
        raise UsageError(f"cannot start the local registry ({error}); run `gpu-conformance doctor`") from error
