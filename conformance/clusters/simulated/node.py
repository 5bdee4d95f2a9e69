"""One simulated machine: its Node object, its mock driver, and what its pods wait for."""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.plan import Machine, Plan
from conformance.gpus.gpu import Gpu
from conformance.kube.api import NODE, Object

KUBELET_PORT = 10250
_ANNOTATIONS = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}  # no real node is without any
_CAPACITY = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110"}


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Node:
    def __init__(self, machine: Machine, address: str, plan: Plan, client: Client) -> None:
        self.machine, self.name, self.address = machine, machine.name, address
        self.is_on = False
        self.pods: dict[str, Object] = {}  # by uid
        self.loaded, self.digest, self.users = False, "", 0  # of the kernel module
        self.settings: dict[str, str] = {}  # for the next driver
        self.journal: list[Object] = []
        self.markers: set[str] = set()  # what has been validated
        self.workload = ""  # that the sandbox validator has found
        self.gpus = [Gpu.of_row(row) for row in machine.gpus]
        self.has_vfio, self.has_vgpu_manager, self.vgpus = False, False, list[tuple[int, str]]()
        self.offered: dict[str, list[str]] = {}  # the resources, by the uid of their plugin's pod
        self.labels: dict[str, str] = {}
        self.annotations: dict[str, str] = {}
        self._version = 0
        self._plan, self._client, self._changed = plan, client, asyncio.Event()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            await self._changed.wait()

    def remember(self, metadata: Object) -> None:
        """The answer to a write and the watch may come in either order."""
        if (version := int(metadata["resourceVersion"])) > self._version:
            self._version = version
            self.labels, self.annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
            self.notify()

    def set_module(self, loaded: bool) -> None:
        if not loaded:
            self.has_vgpu_manager, self.vgpus = False, []
        self.journal.append({"at": time.time(), "loaded": loaded, "in_use": self.users > 0})
        self.loaded = loaded
        self.notify()

    async def power_on(self) -> None:
        if self.is_on:
            return
        self.markers.clear()
        self.workload, self.has_vfio, self.offered = "", False, {}
        self.gpus = [replace(gpu, mig=gpu.mig and ()) for gpu in self.gpus]  # the mode lasts, but not the instances
        self.set_module("preinstalled" in self.settings)
        plan, machine = self._plan, self.machine
        usual = {"hostname": self.name, "os": "linux", "arch": machine.architecture or plan.architecture}
        labels = {f"kubernetes.io/{name}": value for name, value in usual.items()} | machine.labels
        labels |= {f"beta.kubernetes.io/{name}": usual[name] for name in ("os", "arch")}
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": timestamp()}
        status = {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": self.address}, {"type": "Hostname", "address": self.name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "nodeInfo": {
                "bootID": str(uuid.uuid4()),
                "architecture": usual["arch"],
                "operatingSystem": "linux",
                "osImage": "Mock GPU node",
                "containerRuntimeVersion": f"{machine.runtime}://1.7.24",
                "kubeletVersion": f"v{plan.kubernetes}",
            },
        }
        metadata = {"name": self.name, "labels": labels, "annotations": _ANNOTATIONS}
        node = {"metadata": metadata, "spec": {"taints": machine.taints}, "status": status}
        if not await self._client.request("POST", NODE.path(), node):
            await self.report(status)
        self.is_on = True

    async def report(self, status: Object) -> None:
        await self._client.request("PATCH", NODE.path(name=f"{self.name}/status"), {"status": status})

    async def label(self, labels: Mapping[str, str | None], annotations: Mapping[str, str]) -> None:
        change = {"metadata": {"labels": dict(labels), "annotations": dict(annotations)}}
        is_new = any(self.labels.get(key) != value for key, value in labels.items())
        if is_new and (changed := await self._client.request("PATCH", NODE.path(name=self.name), change)):
            self.remember(changed["metadata"])
