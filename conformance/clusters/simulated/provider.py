"""The owner's side of a simulated cluster."""

import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from conformance.clusters.capabilities import OF_SIMULATION, Capability
from conformance.clusters.cluster import MAX_NODES, START_SECONDS, Cluster, ClusterShape, OwnCluster
from conformance.clusters.embedded.control_config import AUDIT_LOG
from conformance.clusters.embedded.credentials import Authority, write_private
from conformance.clusters.embedded.host import SYSTEM_PATH, require_x86_64
from conformance.clusters.lifeline import Lifeline
from conformance.clusters.polling import poll
from conformance.clusters.pool_members import gpu_and_spare_nodes, machine_names
from conformance.clusters.simulated.control_plane import configure_control_plane
from conformance.clusters.simulated.plan import CONTROL, Machine, Plan
from conformance.clusters.simulated.reset import Contents, contents_of_a_new_cluster, empty
from conformance.errors import Inconclusive, MissingCapability, UsageError
from conformance.gpus.sharing import version_labels
from conformance.images.base import PAUSE_IMAGE
from conformance.images.oci import Image, Layer
from conformance.kube.api import Api, Kind, Object
from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached
from conformance.programs.catalog import KUBERNETES_VERSION, kubernetes_programs

KEEPER = "conformance.clusters.simulated.keeper"
_SERVICE_ACCOUNT = Kind("ServiceAccount", "v1", "serviceaccounts")
_PAUSE: dict[str, Object] = {PAUSE_IMAGE: {"layers": [], "config": {}}}
_LOG_BYTES, _COMMAND_SECONDS = 100_000, 120


def check_simulation() -> None:
    if sys.platform != "linux":
        raise UsageError("the simulated cluster needs Linux; run the suite in a Linux virtual machine")
    require_x86_64("simulated")
    for tool, package in {"ip": "iproute2", "unshare": "util-linux"}.items():
        if not shutil.which(tool, path=SYSTEM_PATH):
            raise UsageError(f"the simulated cluster needs `{tool}`; install the {package} package")
    trial = ["unshare", *["--map-root-user"] * bool(os.geteuid()), "--net", "--pid", "--fork", "--mount-proc", "true"]
    if subprocess.run(trial, capture_output=True, env={"PATH": SYSTEM_PATH}).returncode:
        raise UsageError(
            "this user may not create namespaces; allow unprivileged user namespaces, use sudo, "
            "or in a container run it with --privileged"
        )


class SimulatedProvider:
    name = "simulated"
    kubernetes = KUBERNETES_VERSION
    start_seconds = START_SECONDS

    def __init__(self) -> None:
        self.architecture = Architecture.of_host()
        self.details: dict[str, Any] = {"kernel": platform.release()}

    @contextmanager
    def opened(self) -> Iterator[None]:
        kubernetes_programs(self.architecture)
        yield

    def start(self, shape: ClusterShape, images: Sequence[Image] = ()) -> "SimulatedCluster":
        cluster = SimulatedCluster(shape, Lifeline.start(KEEPER))
        try:
            cluster.boot(images)
        except BaseException as error:
            if isinstance(error, Inconclusive):
                error.logs = cluster.own_logs()
            cluster.stop()
            raise
        return cluster


class SimulatedCluster(OwnCluster):
    api: Api

    def __init__(self, shape: ClusterShape, lifeline: Lifeline) -> None:
        self._lifeline, self._folder = lifeline, lifeline.folder
        self.kubeconfig = self._folder / "kubeconfig"
        self._when_new: Contents | None = None
        self._take_shape(shape)

    def _take_shape(self, shape: ClusterShape) -> None:
        self.shape = shape
        self._machines = machine_names(shape)
        self.nodes, self.spare_nodes = gpu_and_spare_nodes(shape, self._machines)

    @classmethod
    def attach(cls, shape: ClusterShape, handle: dict[str, Any]) -> "SimulatedCluster":
        cluster = cls(shape, Lifeline(Path(handle["folder"])))
        cluster.api = Api(cluster.kubeconfig)
        return cluster

    @property
    def capabilities(self) -> frozenset[Capability]:
        return OF_SIMULATION

    def boot(self, images: Sequence[Image]) -> None:
        self._configure()
        self._lifeline.proceed()
        unpacked = _unpacked(images) | _PAUSE
        self.api = Api(self.kubeconfig)
        poll("the API server", lambda: self._lifeline.require_alive() and self.api.text("/readyz"), seconds=180)
        self.command("load_images", images=unpacked)
        poll("the controllers", lambda: self.api.find(_SERVICE_ACCOUNT, "default", "default"))

    def allow_resets(self) -> None:
        """Call it before anything is installed."""
        self.command("settle", quiet=0.2, within=10)
        self._when_new = contents_of_a_new_cluster(self.api)

    def reset(self, shape: ClusterShape, images: Sequence[Image]) -> bool:
        """Become a new cluster of that shape, if that can be proved. Otherwise it is of no further use."""
        fixed = {(one.real_time, one.has_optional_dra_apis) for one in (shape, self.shape)}
        if self._when_new is None or len(fixed) > 1 or self.shape.machines > MAX_NODES:
            return False
        with suppress(Inconclusive):
            self.command("shut_down")
            if empty(self.api, self._when_new):
                self._take_shape(shape)
                machines = list(map(asdict, self._described_machines()))
                self.command("start_anew", machines=machines, images=_unpacked(images) | _PAUSE)
                return True
        return False

    def command(self, command: str, /, **arguments: object) -> Object:
        """One of `commands.Commands`."""
        return self.api.post(CONTROL + command, arguments, _COMMAND_SECONDS)

    def load_images(self, images: Sequence[Image]) -> None:
        self.command("load_images", images=_unpacked(images))

    def run(self, node: str, command: Sequence[str], stdin: str = "") -> str:
        """There is no shell, but the mock node's own commands that concern the driver, power and images work."""
        match command:
            case [*_, "mocks.node.control", "status" | "add-paths"]:
                return json.dumps(self.command("kernel", node=node))
            case [*_, "mocks.node.control", "journal"]:
                return json.dumps(self.command("journal", node=node))
            case [*_, "mocks.node.control", "install"]:
                return json.dumps(self.command("kernel", node=node, setting="preinstalled", value=stdin))
            case [*_, "mocks.node.control", "set", setting] | [*_, "mocks.node.control", "set", setting, _]:
                value = "" if command[-1] == setting else command[-1]
                return json.dumps(self.command("kernel", node=node, setting=setting, value=value))
            case [*_, "mocks.node.machine", "power-on" | "power-off" as switch]:
                self.command("power", node=node, on=switch == "power-on")
            case ["ctr", *_, "images", "list", "-q"]:
                return "\n".join(self.command("load_images", images={})["images"])
            case ["ctr", *_, "tag", "--force", source, target]:
                self.command("tag_image", source=source, target=target)
            case _:
                raise MissingCapability(Capability.NODE_SHELL.value)
        return ""

    def own_logs(self) -> dict[str, str]:
        files = self._folder.glob("logs/*.log")
        return {file.stem: file.read_bytes()[-_LOG_BYTES:].decode(errors="replace") for file in files}

    def audit_log(self, offset: int) -> bytes | None:
        with (self._folder / AUDIT_LOG).open("rb") as log:
            log.seek(offset)
            return log.read()

    def keep(self) -> dict[str, Any]:
        self._lifeline.keep()
        return {"provider": SimulatedProvider.name, "folder": str(self._folder)}

    def stop(self) -> None:
        self._lifeline.cut()

    def _described_machines(self) -> list[Machine]:
        shape = self.shape
        machines = []
        for index, name in enumerate(self._machines):
            pool = shape.pool_of(index)
            hardware = shape.gpu_profile.rows(name, pool.gpus or 0), pool.runtime, pool.architecture
            versions = version_labels(*shape.gpu_profile.versions)
            machines.append(Machine(name, pool.node_labels, pool.node_taints, pool.os_release, *hardware, versions))
        return machines

    def _configure(self) -> None:
        authority, token, shape, architecture = Authority(), secrets.token_hex(24), self.shape, Architecture.of_host()
        Plan(
            search_path=f"{kubernetes_programs(architecture) / 'bin'}:{SYSTEM_PATH}",
            owners_token=token,
            kubernetes=KUBERNETES_VERSION,
            architecture=architecture.oci,
            takes_shortcuts=not shape.real_time,
            control_plane=configure_control_plane(self._folder, authority, token, shape.has_optional_dra_apis),
            machines=self._described_machines(),
        ).save(self._folder)
        server = f"https://127.0.0.1:{self._lifeline.greeting['port']}"
        write_private(self.kubeconfig, authority.kubeconfig_with(server, "owner", {"token": token}))


def simulation_of(cluster: Cluster) -> SimulatedCluster:
    if not isinstance(cluster, SimulatedCluster):
        raise MissingCapability(Capability.API_PROXY.value)
    return cluster


def _unpacked(images: Sequence[Image]) -> dict[str, Object]:
    return {
        image.reference: {"layers": list(map(_folder_of, image.layers)), "config": json.loads(image.config)["config"]}
        for image in images
    }


def _folder_of(layer: Layer) -> str:
    def without_devices(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        if member.isdev():
            return None
        kept = tarfile.tar_filter(member, destination)
        mode = 0o1777 if member.isdir() and member.mode & 0o1000 else kept.mode | 0o700
        return kept.replace(mode=mode, uid=os.geteuid(), gid=os.getegid(), uname="", gname="", deep=False)

    def unpack(folder: Path) -> None:
        with tarfile.open(layer.archive) as archive:
            archive.extractall(folder, filter=without_devices)

    return str(cached("unpacked", [layer.digest], unpack))
