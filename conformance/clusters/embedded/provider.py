"""The owner's side of an embedded cluster."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from conformance.clusters.api import NODE, Api
from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.control_config import API_IS_UP, configure_control_plane
from conformance.clusters.embedded.credentials import Authority, write_private
from conformance.clusters.embedded.host import SYSTEM_PATH, keeper_prefix
from conformance.clusters.embedded.node_config import CNI_PLUGINS, MAY_JOIN, NODE_SERVICES, configure_node
from conformance.clusters.embedded.plan import NodePlan, Plan
from conformance.clusters.gpu_node import boot_gpus
from conformance.clusters.polling import poll
from conformance.clusters.self_check import DRIVER_FILES_ON_NODE, check_cluster
from conformance.clusters.time_compression import compress_time
from conformance.errors import Inconclusive
from conformance.images.base import CODE, RUNTIME, base_files, mock_code, pause_image
from conformance.images.nvml import driver_files
from conformance.images.oci import Image, write_archive
from conformance.programs.catalog import containerd_folder, iptables_folder, kubernetes_programs

_COMMAND_SECONDS = 60
_LOG_BYTES = 100_000


class EmbeddedCluster:
    """Starts on construction, and stops with `stop` or when this process ends in any way."""

    def __init__(self, shape: ClusterShape) -> None:
        self.shape = shape
        self.nodes: Sequence[str] = [f"gpu-node-{number}" for number in range(1, shape.nodes + 1)]
        self._search_path, mounts = fetch_programs()
        self._layers: set[str] = set()
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._keeper = subprocess.Popen(
            [*keeper_prefix(), sys.executable, "-m", "conformance.clusters.embedded.keeper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,  # Ctrl-C is for the owner, who may still want evidence
        )
        try:
            self._start(mounts)
        except BaseException as error:
            if isinstance(error, Inconclusive):
                error.logs = self.own_logs()
            self.stop()
            raise

    def load_images(self, images: Sequence[Image]) -> None:
        for node in self.nodes:
            command = self._on_node(node, ["ctr", "-n", "k8s.io", "images", "import", "-"])
            with tempfile.TemporaryFile("w+") as output:
                importer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=self._env)
                assert importer.stdin
                with suppress(BrokenPipeError), importer.stdin:
                    write_archive(images, importer.stdin, without=self._layers)
                if importer.wait():
                    output.seek(0)
                    raise Inconclusive(f"cannot load images into {node}: {output.read()[-500:].strip()}")
        self._layers |= {layer.digest for image in images for layer in image.layers}

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        try:
            done = subprocess.run(
                self._on_node(node, command),
                input=stdin,
                capture_output=True,
                text=True,
                env=self._env,
                timeout=_COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise Inconclusive(f"`{' '.join(command)}` hung on {node}") from error
        if done.returncode:
            raise Inconclusive(f"`{' '.join(command)}` failed on {node}: {done.stderr.strip()[-500:]}")
        return done.stdout

    def own_logs(self) -> dict[str, str]:
        if not hasattr(self, "_folder"):
            return {}
        files = {file.stem: file for file in self._folder.glob("logs/*.log")}
        for node in self.nodes:
            files |= {f"{node}.{file.stem}": file for file in self._folder.glob(f"{node}/config/logs/*.log")}
        return {name: file.read_bytes()[-_LOG_BYTES:].decode(errors="replace") for name, file in files.items()}

    def stop(self) -> None:
        if self._keeper.returncode is None:
            self._keeper.communicate()
        self._errors.close()

    def _start(self, mounts: dict[str, str]) -> None:
        assert self._keeper.stdin and self._keeper.stdout
        greeting = self._keeper.stdout.readline()
        if not greeting:
            self._keeper.wait()
            self._require_alive()
        self._folder, port = Path(json.loads(greeting)["folder"]), json.loads(greeting)["port"]
        self._configure(mounts, port)
        self._keeper.stdin.write(b"x")
        self._keeper.stdin.flush()
        with ThreadPoolExecutor() as background:
            prepared = background.submit(self._prepare_nodes)
            self.api = Api(self.kubeconfig)
            poll("the API server", lambda: self._require_alive() and self.api.text("/readyz"))
            (self._folder / API_IS_UP).touch()
            if not self.shape.real_time:
                compress_time(self.api)
            prepared.result()
        for node in self.nodes:
            (self._folder / node / "config" / MAY_JOIN).touch()
        poll("the nodes to be ready", self._nodes_are_ready)
        check_cluster(self)

    def _configure(self, mounts: dict[str, str], port: int) -> None:
        authority = Authority()
        nodes = [NodePlan(name, number) for number, name in enumerate(self.nodes, start=1)]
        for node in nodes:
            configure_node(
                self._folder / node.name, node, authority, self.shape.real_time, self._default_runtime_spec()
            )
        control_plane = configure_control_plane(self._folder, authority)
        Plan(self._search_path, mounts, control_plane, NODE_SERVICES, nodes).save(self._folder)
        self.kubeconfig = self._folder / "kubeconfig"
        write_private(self.kubeconfig, authority.kubeconfig(f"https://127.0.0.1:{port}", "owner", "system:masters"))

    def _default_runtime_spec(self) -> str:
        return subprocess.run(["ctr", "oci", "spec"], capture_output=True, text=True, env=self._env, check=True).stdout

    def _prepare_nodes(self) -> None:
        for node in self.nodes:
            poll(f"{node} to start", lambda: self._require_alive() and self._pid(node))  # noqa: B023
            boot_gpus(self, node)
            poll(f"containerd on {node}", Path(f"/proc/{self._pid(node)}/root/run/containerd/containerd.sock").exists)
        self.load_images([pause_image()])

    def _nodes_are_ready(self) -> bool:
        self._require_alive()
        conditions = [each for node in self.api.get(NODE)["items"] for each in node["status"].get("conditions", [])]
        return sum(each["type"] == "Ready" and each["status"] == "True" for each in conditions) == len(self.nodes)

    @property
    def _env(self) -> dict[str, str]:
        return {"PATH": self._search_path}

    def _pid(self, node: str) -> str:
        file = self._folder / node / "config/pid"
        return file.read_text() if file.exists() else ""

    def _on_node(self, node: str, command: Sequence[str]) -> list[str]:
        self._require_alive()
        namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc"]
        return ["nsenter", f"--target={self._pid(node)}", *namespaces, "--root", "--wd", "--", *command]

    def _require_alive(self) -> bool:
        if self._keeper.poll() is not None:
            self._errors.seek(0)
            reasons = [line for line in self._errors.read().splitlines() if "Error" in line] or ["it was killed"]
            raise Inconclusive(f"the embedded cluster stopped ({reasons[0]}); run `gpu-conformance doctor`")
        return True


def fetch_programs() -> tuple[str, dict[str, str]]:
    """Fill the cache, and return the cluster's PATH and the host folders that its nodes need."""
    kubernetes, iptables = kubernetes_programs(), iptables_folder()
    folders = [kubernetes / "bin", containerd_folder(), iptables]
    needed = [kubernetes, *folders[1:], *([(iptables / "files").resolve()] if (iptables / "files").exists() else [])]
    mounts = {str(folder): str(folder) for folder in needed if str(folder) not in SYSTEM_PATH.split(":")}
    mounts |= {
        CNI_PLUGINS: str(kubernetes / "lib/cni"),
        f"/{RUNTIME}": str(base_files() / RUNTIME),
        f"/{CODE}": str(mock_code()),
        DRIVER_FILES_ON_NODE: str(driver_files()),
    }
    return ":".join([*map(str, folders), SYSTEM_PATH]), mounts
