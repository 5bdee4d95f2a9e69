"""The owner's side of a kind cluster. It mounts nothing from the host, so Docker may live in a virtual machine."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from conformance.clusters.cluster import START_SECONDS, ClusterShape, OwnCluster
from conformance.clusters.commands import feed, output_of
from conformance.clusters.kind.configuration import AUDIT_LOG, kind_configuration, node_names
from conformance.clusters.kind.docker import KEEPER, docker, engine_info
from conformance.clusters.kind.gpu_image import REGISTRY_HOSTS, gpu_image
from conformance.clusters.kind.node_image import node_image
from conformance.clusters.kind.registry import Registry, running_registry
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.pool_members import (
    boot_machine,
    complete_nodes,
    gpu_and_spare_nodes,
    pools_by_machine,
)
from conformance.clusters.self_check import check_cluster, nodes_are_ready
from conformance.clusters.time_compression import compress_time
from conformance.errors import Inconclusive
from conformance.images.archives import write_archive
from conformance.images.base import pause_image
from conformance.images.oci import REGISTRY, Image
from conformance.kube.api import Api
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import kind

_CREATION_SECONDS = 600


class KindProvider:
    name = "kind"
    start_seconds = START_SECONDS

    def __init__(self, image: str, kubernetes: str, mirrors: Mapping[str, str], kept: dict[str, Any] | None) -> None:
        """With the handle of a `kept` cluster, its registry goes on serving."""
        info = engine_info()
        self.architecture = Architecture.named(info["Architecture"])
        self.kubernetes, self._image, self._mirrors = kubernetes, image, mirrors
        self._registry = _registry_of(kept) if kept else None
        self.details: dict[str, Any] = {"kernel": info["KernelVersion"], "cgroup_version": int(info["CgroupVersion"])}

    @contextmanager
    def opened(self) -> Iterator[None]:
        kind()
        image, self.kubernetes = node_image(self._image, self.kubernetes, self._mirrors, self.architecture)
        self.details["node_image"], self._image = image, gpu_image(image, self.architecture)
        with nullcontext(self._registry) if self._registry else running_registry(self.architecture) as self._registry:
            yield

    def start(self, shape: ClusterShape, images: Sequence[Image] = ()) -> "KindCluster":
        assert self._registry, "the provider is not open"
        cluster = KindCluster(shape, Lifeline.start(KEEPER), self._registry)
        cluster.start_seconds = self.start_seconds
        try:
            cluster.boot(self._image, self.kubernetes, self.architecture, images)
        except BaseException as error:
            if isinstance(error, Inconclusive):
                error.logs |= cluster.own_logs()
            cluster.stop()
            raise
        return cluster


class KindCluster(OwnCluster):
    api: Api

    def __init__(self, shape: ClusterShape, lifeline: Lifeline, registry: Registry) -> None:
        self.shape, self._lifeline, self._registry = shape, lifeline, registry
        self._all_nodes, self._machines = node_names(lifeline.folder.name, shape)
        self._pools = pools_by_machine(shape, self._machines)
        self.nodes, self.spare_nodes = gpu_and_spare_nodes(shape, self._machines)
        self.kubeconfig = lifeline.folder / "kubeconfig"

    @classmethod
    def attach(cls, shape: ClusterShape, handle: dict[str, Any]) -> "KindCluster":
        cluster = cls(shape, Lifeline(Path(handle["folder"])), _registry_of(handle))
        cluster.api = Api(cluster.kubeconfig)
        return cluster

    def boot(self, image: str, kubernetes: str, architecture: Architecture, images: Sequence[Image]) -> None:
        with ThreadPoolExecutor() as background:
            served = background.submit(self.load_images, [pause_image(architecture), *images])
            self._create(image, kubernetes)
            list(background.map(self._prepare, self._all_nodes))
            served.result()
        self.api = Api(self.kubeconfig)
        if not self.shape.real_time:
            compress_time(self.api, kubernetes)
        self.await_start("the nodes to be ready", lambda: nodes_are_ready(self, self._machines))
        complete_nodes(self.api, self._pools)
        check_cluster(self)

    def load_images(self, images: Sequence[Image]) -> None:
        """The registry serves only our own names, so any other goes straight to the nodes."""
        others = [image for image in images if not image.reference.startswith(f"{REGISTRY}/")]
        self._registry.serve([image for image in images if image not in others])
        for node in self._all_nodes if others else ():
            command = ["docker", "exec", "--interactive", node, "ctr", "-n", "k8s.io", "images", "import", "-"]
            feed(command, f"loading images into {node}", lambda stream: write_archive(others, stream))

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        return docker("exec", "--interactive", node, *command, stdin=stdin)

    def own_logs(self) -> dict[str, str]:
        logs = {}
        for node in self._all_nodes:
            with suppress(Inconclusive):
                logs[f"{node}.boot"] = docker("logs", "--tail=200", node)
                logs[f"{node}.journal"] = self.run(node, ["journalctl", "--no-pager", "--lines=500"])
        return logs

    def audit_log(self, offset: int) -> bytes | None:
        script = 'test -e "$1" && tail -c "+$2" "$1" || echo none'
        text = self.run(self._all_nodes[0], ["sh", "-c", script, "sh", AUDIT_LOG, str(offset + 1)])
        return None if text.strip() == "none" else text.encode()

    def keep(self) -> dict[str, Any]:
        self._lifeline.keep()
        Lifeline(self._registry.claim).keep()
        registry = {"registry": str(self._registry.claim), "registry_port": self._registry.host_port}
        return {"provider": KindProvider.name, "folder": str(self._lifeline.folder), **registry}

    def stop(self) -> None:
        self._lifeline.cut()

    def _create(self, image: str, kubernetes: str) -> None:
        options = [f"--name={self._lifeline.folder.name}", f"--image={image}", f"--kubeconfig={self.kubeconfig}"]
        # The user's own choice of runtime or network for kind would put the nodes out of our reach.
        environment = {name: value for name, value in os.environ.items() if name != "KIND_EXPERIMENTAL_DOCKER_NETWORK"}
        output_of(
            [kind(), "create", "cluster", "--config=-", "--retain", *options],
            "`kind create cluster`",
            json.dumps(kind_configuration(self.shape, kubernetes)),
            environment | {"KIND_EXPERIMENTAL_PROVIDER": "docker"},
            max(_CREATION_SECONDS, self.start_seconds),
        )

    def _prepare(self, node: str) -> None:
        url = self._registry.url_for_nodes()
        script = 'mkdir -p "$1" /run/cdi && cat >"$1/hosts.toml"'
        self.run(
            node, ["sh", "-c", script, "sh", f"{REGISTRY_HOSTS}/{REGISTRY}"], f'server = "{url}"\n[host."{url}"]\n'
        )
        if node in self._machines:
            boot_machine(self, node, self._pools[node])


def _registry_of(handle: dict[str, Any]) -> Registry:
    return Registry(Path(handle["registry"]))
