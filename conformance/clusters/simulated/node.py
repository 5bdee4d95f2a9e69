"""One simulated machine: its Node object, its mock driver, and what its pods wait for."""

import asyncio
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.plan import Machine, Plan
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
        self.offers_gpus = False
        self._plan, self._client, self._changed = plan, client, asyncio.Event()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            await self._changed.wait()

    def set_module(self, loaded: bool) -> None:
        self.journal.append({"at": time.time(), "loaded": loaded, "in_use": self.users > 0})
        self.loaded = loaded
        self.notify()

    async def power_on(self) -> None:
        if self.is_on:
            return
        self.markers.clear()
        self.offers_gpus = False
        self.set_module("preinstalled" in self.settings)
        plan, machine = self._plan, self.machine
        usual = {"hostname": self.name, "os": "linux", "arch": plan.architecture}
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
                "architecture": plan.architecture,
                "operatingSystem": "linux",
                "osImage": "Mock GPU node",
                "containerRuntimeVersion": "containerd://1.7.24",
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

    async def label(self, labels: dict[str, str]) -> None:
        await self._client.request("PATCH", NODE.path(name=self.name), {"metadata": {"labels": labels}})
