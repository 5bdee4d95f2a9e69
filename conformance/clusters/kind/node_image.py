"""Choosing the node image, and getting it into Docker."""

import re
from collections.abc import Mapping

from conformance.clusters.kind.docker import docker, file_in_image, has_image, load_image
from conformance.clusters.kind.offline_image import offline_image, offline_reference
from conformance.data import data_path
from conformance.errors import Inconclusive, UsageError
from conformance.images.registries import download_error, mirrored
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce
from conformance.programs.catalog import KUBERNETES_VERSION
from conformance.programs.debian import reaches_debian
from conformance.yaml_files import read_mapping

OFFLINE = "offline"


def node_image(choice: str, kubernetes: str, mirrors: Mapping[str, str], architecture: Architecture) -> tuple[str, str]:
    """Return the image's name in Docker, and the version of Kubernetes in it."""
    if choice == OFFLINE:
        reference = offline_reference(architecture, kubernetes or KUBERNETES_VERSION)
        if not has_image(reference):
            if architecture is not Architecture.AMD64:
                raise UsageError("the offline node image exists only for x86-64; leave out --node-image")
            load_image(offline_image(architecture, kubernetes or KUBERNETES_VERSION))
    else:
        reference = mirrored(choice or stock_image(kubernetes), mirrors)
        _pull(reference, architecture)
    if not (version := re.match(r"v(1\.\d+\.\d+)", file_in_image(reference, "/kind/version"))):
        raise UsageError(f"{reference} is no kind node image; give one, or leave out --node-image")
    if kubernetes and not f"{version[1]}.".startswith(f"{kubernetes}."):
        raise UsageError(f"{reference} has Kubernetes {version[1]}, not {kubernetes}; leave out --kubernetes")
    return reference, version[1]


def stock_image(kubernetes: str) -> str:
    if kubernetes.count(".") == 2:
        return f"kindest/node:v{kubernetes}"
    pinned = read_mapping(data_path("clusters/kind/node-images.yaml"))
    if (minor := kubernetes or KUBERNETES_VERSION.rpartition(".")[0]) not in pinned:
        raise UsageError(f"no image is pinned for Kubernetes {minor}; use {', '.join(pinned)} or a full version")
    return str(pinned[minor])


def _pull(reference: str, architecture: Architecture) -> None:
    if not has_image(reference):
        announce(f"fetching the node image {reference}")
        try:
            docker("pull", "--quiet", "--", reference, seconds=3600)
        except Inconclusive as error:
            refusal = download_error(f"the node image {reference}", "".join(error.logs.values()))
            can_assemble = reaches_debian() and architecture is Architecture.AMD64
            raise UsageError(f"{refusal}" + f", or use --node-image {OFFLINE}" * can_assemble) from error
