"""Choosing a provider, and finding a kept cluster again."""

import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from conformance.clusters.claims import is_held, sweep
from conformance.clusters.cluster import Cluster, ClusterShape, Provider
from conformance.clusters.embedded.host import check_host
from conformance.clusters.embedded.provider import EmbeddedCluster, EmbeddedProvider
from conformance.clusters.kind.docker import claims_folder, engine_info, remove_claim
from conformance.clusters.kind.provider import KindCluster, KindProvider
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.simulated.provider import SimulatedCluster, SimulatedProvider, check_simulation
from conformance.errors import UsageError
from conformance.programs.catalog import containerd_folder, iptables_folder

Handle = dict[str, Any]


def choose_provider(
    name: str, node_image: str = "", kubernetes: str = "", mirrors: Mapping[str, str] = {}, kept: Handle | None = None
) -> Provider:
    if kubernetes and not re.fullmatch(r"v?1\.\d\d(\.\d+)?", kubernetes, re.ASCII):
        raise UsageError(f"--kubernetes {kubernetes!r} is no version; write it as 1.34 or 1.34.3")
    if name == "auto":
        name = "kind" if node_image or kubernetes else _automatic_choice()
    if name == "kind":
        return KindProvider(node_image, kubernetes.removeprefix("v"), mirrors, kept)
    if node_image or kubernetes:
        raise UsageError("--node-image and --kubernetes apply only to kind; use --provider kind")
    if name == SimulatedProvider.name:
        check_simulation()
        return SimulatedProvider()
    check_host()
    return EmbeddedProvider()


def _automatic_choice() -> str:
    """kind can be fetched, but a user who has not installed it is better served by the quicker embedded cluster."""
    checks: list[tuple[str, Callable[[], object]]] = [("kind", engine_info), ("embedded", _check_embedded)]
    problems = []
    for name, check in checks if shutil.which("kind") else reversed(checks):
        try:
            check()
            return name
        except UsageError as problem:
            problems.append(str(problem))
    raise UsageError(". Or: ".join(problems))


def _check_embedded() -> None:
    """Outside Debian, its containerd and iptables have to be installed."""
    check_host()
    containerd_folder()
    iptables_folder()


def attach(shape: ClusterShape, handle: Handle) -> Cluster:
    if handle["provider"] == SimulatedProvider.name:
        return SimulatedCluster.attach(shape, handle)
    return (KindCluster if handle["provider"] == KindProvider.name else EmbeddedCluster).attach(shape, handle)


def is_alive(handle: Handle) -> bool:
    return all(map(is_held, _folders(handle)))


def release(handle: Handle) -> None:
    """End a kept cluster and what serves it."""
    for folder in _folders(handle):
        Lifeline(folder).cut()
    if handle["provider"] == KindProvider.name:
        with suppress(UsageError):  # without Docker they stay claimed, for `down --all`
            sweep_docker()


def sweep_docker() -> list[Path]:
    """Remove the containers whose keeper has died."""
    return sweep(claims_folder(), remove_claim)


def _folders(handle: Handle) -> list[Path]:
    return [Path(handle[key]) for key in ("folder", "registry") if key in handle]
