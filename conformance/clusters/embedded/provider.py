"""The owner's side of an embedded cluster."""

import platform
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conformance.clusters.cluster import START_SECONDS, ClusterShape, OwnCluster
from conformance.clusters.commands import feed, output_of
from conformance.clusters.embedded.control_config import API_IS_UP, AUDIT_LOG, configure_control_plane
from conformance.clusters.embedded.credentials import Authority, write_private
from conformance.clusters.embedded.host import SYSTEM_PATH, cgroup_version, keeper_prefix
from conformance.clusters.embedded.node_config import CNI_PLUGINS, MAY_JOIN, NODE_SERVICES, configure_node
from conformance.clusters.embedded.plan import NodePlan, Plan
from conformance.clusters.gpu_node import node_files
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.pool_members import (
    boot_machine,
    complete_nodes,
    gpu_and_spare_nodes,
    kubelet_labels,
    machine_names,
    pools_by_machine,
)
from conformance.clusters.self_check import check_cluster, nodes_are_ready
from conformance.clusters.time_compression import compress_time
from conformance.errors import Inconclusive
from conformance.images.archives import write_archive
from conformance.images.base import pause_image
from conformance.images.oci import Image
from conformance.kube.api import Api
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import KUBERNETES_VERSION, containerd_folder, iptables_folder, kubernetes_programs

KEEPER = "conformance.clusters.embedded.keeper"
_LOG_BYTES = 100_000


class EmbeddedProvider:
    name = "embedded"
    kubernetes = KUBERNETES_VERSION
    start_seconds = START_SECONDS

    def __init__(self) -> None:
        self.architecture = Architecture.of_host()
        self.details: dict[str, Any] = {"kernel": platform.release(), "cgroup_version": cgroup_version()}

    @contextmanager
    def opened(self) -> Iterator[None]:
        node_programs()
        yield

    def start(self, shape: ClusterShape, images: Sequence[Image] = ()) -> "EmbeddedCluster":
        cluster = EmbeddedCluster(shape, Lifeline.start(KEEPER, keeper_prefix()))
        cluster.start_seconds = self.start_seconds
        try:
            cluster.boot(images)
        except BaseException as error:
            if isinstance(error, Inconclusive):
                error.logs = cluster.own_logs()
            cluster.stop()
            raise
        return cluster


class EmbeddedCluster(OwnCluster):
    api: Api

    def __init__(self, shape: ClusterShape, lifeline: Lifeline) -> None:
        self.shape, self._lifeline, self._folder = shape, lifeline, lifeline.folder
        self._machines = machine_names(shape)
        self._pools = pools_by_machine(shape, self._machines)
        self.nodes, self.spare_nodes = gpu_and_spare_nodes(shape, self._machines)
        self.kubeconfig = self._folder / "kubeconfig"
        search_path, self._mounts = node_programs()
        self._env = {"PATH": search_path}
        self._layers: set[str] = set()

    @classmethod
    def attach(cls, shape: ClusterShape, handle: dict[str, Any]) -> "EmbeddedCluster":
        cluster = cls(shape, Lifeline(Path(handle["folder"])))
        cluster.api, cluster._layers = Api(cluster.kubeconfig), set(handle["layers"])
        return cluster

    def boot(self, images: Sequence[Image]) -> None:
        self._configure()
        self.api = Api(self.kubeconfig)  # first, since a keeper that fails takes the folder with it
        self._lifeline.proceed()
        with ThreadPoolExecutor() as background:
            environment = background.submit(self._prepare_nodes)
            self.await_start("the API server", lambda: self._lifeline.require_alive() and self.api.text("/readyz"))
            (self._folder / API_IS_UP).touch()
            if not self.shape.real_time:
                compress_time(self.api, KUBERNETES_VERSION)
            environment.result()
            for node in self._machines:
                (self._folder / node / "config" / MAY_JOIN).touch()
            loaded = background.submit(self.load_images, images)
            self.await_start(
                "the nodes to be ready",
                lambda: self._lifeline.require_alive() and nodes_are_ready(self, self._machines),
            )
            complete_nodes(self.api, self._pools)
            check_cluster(self)
            loaded.result()

    def load_images(self, images: Sequence[Image]) -> None:
        for node in self._machines if images else ():
            command = self._on_node(node, ["ctr", "-n", "k8s.io", "images", "import", "-"])
            feed(command, f"loading images into {node}", lambda to: write_archive(images, to, self._layers), self._env)
        self._layers |= {layer.digest for image in images for layer in image.layers}

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        return output_of(
            self._on_node(node, command), f"`{' '.join(command)}` on {node}", stdin, self._env, self.start_seconds
        )

    def own_logs(self) -> dict[str, str]:
        files = {file.stem: file for file in self._folder.glob("logs/*.log")}
        for node in self._machines:
            files |= {f"{node}.{file.stem}": file for file in self._folder.glob(f"{node}/config/logs/*.log")}
        return {name: file.read_bytes()[-_LOG_BYTES:].decode(errors="replace") for name, file in files.items()}

    def audit_log(self, offset: int) -> bytes | None:
        if not (self._folder / AUDIT_LOG).exists():
            return None
        with (self._folder / AUDIT_LOG).open("rb") as log:
            log.seek(offset)
            return log.read()

    def keep(self) -> dict[str, Any]:
        self._lifeline.keep()
        return {"provider": EmbeddedProvider.name, "folder": str(self._folder), "layers": sorted(self._layers)}

    def stop(self) -> None:
        self._lifeline.cut()

    def _configure(self) -> None:
        authority = Authority()
        nodes = [
            NodePlan(name, number, kubelet_labels(pool))
            for number, (name, pool) in enumerate(self._pools.items(), start=1)
        ]
        for node in nodes:
            configure_node(self._folder / node.name, node, authority, self.shape.real_time, self._pools[node.name])
        control_plane = configure_control_plane(self._folder, authority, self.shape.has_optional_dra_apis)
        Plan(self._env["PATH"], self._mounts, control_plane, NODE_SERVICES, nodes).save(self._folder)
        server = f"https://127.0.0.1:{self._lifeline.greeting['port']}"
        write_private(self.kubeconfig, authority.kubeconfig(server, "owner", "system:masters"))

    def _prepare_nodes(self) -> None:
        for node in self._machines:
            self.await_start(f"{node} to start", lambda: self._lifeline.require_alive() and self._pid(node))  # noqa: B023
            boot_machine(self, node, self._pools[node])
            self.await_start(
                f"containerd on {node}", Path(f"/proc/{self._pid(node)}/root/run/containerd/containerd.sock").exists
            )
        self.load_images([pause_image(Architecture.of_host())])

    def _pid(self, node: str) -> str:
        file = self._folder / node / "config/pid"
        return file.read_text() if file.exists() else ""

    def _on_node(self, node: str, command: Sequence[str]) -> list[str]:
        self._lifeline.require_alive()
        namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc"]
        return ["nsenter", f"--target={self._pid(node)}", *namespaces, "--root", "--wd", "--", *command]


def node_programs() -> tuple[str, dict[str, str]]:
    """Fill the cache, and return the cluster's PATH and the host folders that its nodes need."""
    kubernetes, iptables = kubernetes_programs(Architecture.of_host()), iptables_folder()
    folders = [kubernetes / "bin", containerd_folder(), iptables]
    needed = [kubernetes, *folders[1:], *([(iptables / "files").resolve()] if (iptables / "files").exists() else [])]
    mounts = {str(folder): str(folder) for folder in needed if str(folder) not in SYSTEM_PATH.split(":")}
    mounts |= {f"/{inside}": str(source) for inside, source in node_files(Architecture.of_host()).items()}
    return ":".join([*map(str, folders), SYSTEM_PATH]), mounts | {CNI_PLUGINS: str(kubernetes / "lib/cni")}
