"""What each stand-in would do on a node. A container that is not listed here just runs."""

import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

from conformance.clusters.simulated.activity import Activity
from conformance.clusters.simulated.client import Client
from conformance.clusters.simulated.node import Node
from conformance.kube.api import NODE, RESOURCE_SLICE, Object
from conformance.kube.objects import environment_of, labels_of

_GPU, _DEPLOY, _PAUSED = "nvidia.com/gpu", "nvidia.com/gpu.deploy.", "paused-for-driver-upgrade"
_AWAITED_MARKER = re.compile(r"(?:until|while)\b[^\n]*?validations/(\w+)-ready")
_DRIVER_IS_SLOWER = 3


class Crash(Exception):
    """The container exits, after printing this."""


@dataclass(frozen=True)
class Container:
    spec: Object
    node: Node
    client: Client
    activity: Activity
    seconds: float  # that a container takes to get ready
    log: list[str]

    @property
    def role(self) -> str:
        return str(self.spec["image"].rpartition("/")[2].partition(":")[0])

    @property
    def script(self) -> str:
        return " ".join([*self.spec.get("command", ()), *self.spec.get("args", ())])


async def run_to_its_end(init: Container) -> None:
    node, component = init.node, environment_of(init.spec).get("COMPONENT", "")
    if init.role == "driver-manager":
        await _clear_the_way(init)
    elif "nvidia-validator" in init.script and component:
        await node.until(lambda: node.loaded and (component != "plugin" or node.offers_gpus))
        node.markers.add(component)
        node.notify()
    else:
        await node.until(lambda: node.markers.issuperset(_AWAITED_MARKER.findall(init.script)))


@asynccontextmanager
async def running(container: Container) -> AsyncIterator[None]:
    """It is ready inside the block."""
    async with _BY_ROLE.get(container.role, _plain)(container):
        try:
            yield
        finally:
            if "*-ready" in json.dumps(container.spec.get("lifecycle", {})):
                container.node.markers.clear()


def exporter_page(node: Node) -> str:
    gpus = enumerate(node.machine.gpus if node.loaded else ())
    return "".join(f'DCGM_FI_DEV_GPU_TEMP{{gpu="{index}",UUID="{uuid}"}} 30\n' for index, uuid in gpus)


async def _clear_the_way(manager: Container) -> None:
    node = manager.node
    labels = labels_of(await manager.client.request("GET", NODE.path(name=node.name)) or {"metadata": {}})
    operands = {name for name, value in labels.items() if name.startswith(_DEPLOY) and value in ("true", _PAUSED)}
    operands -= {f"{_DEPLOY}driver"}
    if node.loaded:
        await node.label(dict.fromkeys(operands, _PAUSED))
        await node.until(
            lambda: not any(operands & {*pod["spec"].get("nodeSelector", ())} for pod in node.pods.values())
        )
        if node.digest != environment_of(manager.spec).get("DRIVER_CONFIG_DIGEST"):
            node.set_module(False)
    if node.loaded or any(labels[name] == _PAUSED for name in operands) or node.journal[1:]:
        await node.label(dict.fromkeys(operands, "true"))


@asynccontextmanager
async def _plain(container: Container) -> AsyncIterator[None]:
    await container.activity.pause(container.seconds)
    yield


@asynccontextmanager
async def _driver(driver: Container) -> AsyncIterator[None]:
    node, digest = driver.node, environment_of(driver.spec).get("DRIVER_CONFIG_DIGEST", "")
    try:
        if not (digest and node.loaded and node.digest == digest):
            await node.until(lambda: "held" not in node.settings)
            if "broken" in node.settings:
                raise Crash("the module did not build")
            await driver.activity.pause(driver.seconds * _DRIVER_IS_SLOWER + float(node.settings.get("slow", 0)))
            node.digest = digest
            node.set_module(True)
        yield
    finally:
        if node.loaded and not node.users:
            node.set_module(False)


@asynccontextmanager
async def _device_plugin(plugin: Container) -> AsyncIterator[None]:
    node = plugin.node
    await plugin.activity.pause(plugin.seconds)
    if "nvidia-device-plugin" not in f"{plugin.script} {plugin.spec['name']}":  # a sidecar with the same image
        yield
        return
    await node.until(lambda: node.loaded)
    offered = {_GPU: str(len(node.machine.gpus))}
    try:
        await node.report({"capacity": offered, "allocatable": offered})
        node.offers_gpus = True
        node.notify()
        yield
    finally:
        await node.report({"allocatable": {_GPU: "0"}})


@asynccontextmanager
async def _dra_plugin(plugin: Container) -> AsyncIterator[None]:
    node = plugin.node
    await plugin.activity.pause(plugin.seconds)
    if "gpu-kubelet-plugin" in plugin.script:
        driver = "gpu.nvidia.com"
        devices = {f"gpu-{index}": {"type": "gpu", "uuid": uuid} for index, uuid in enumerate(node.machine.gpus)}
    elif "compute-domain-kubelet-plugin" in plugin.script:
        driver, devices = "compute-domain.nvidia.com", {f"{kind}-0": {"type": kind} for kind in ("daemon", "channel")}
    else:
        yield
        return
    await node.until(lambda: node.loaded)
    listed = [
        {"name": name, "attributes": {key: {"string": value} for key, value in attributes.items()}}
        for name, attributes in devices.items()
    ]
    pool, name = {"name": node.name, "generation": 1, "resourceSliceCount": 1}, f"{node.name}-{driver}"
    spec = {"driver": driver, "nodeName": node.name, "pool": pool, "devices": listed}
    try:
        await plugin.client.request("POST", RESOURCE_SLICE.path(), {"metadata": {"name": name}, "spec": spec})
        yield
    finally:
        await plugin.client.request("DELETE", RESOURCE_SLICE.path(name=name))


@asynccontextmanager
async def _workload(workload: Container) -> AsyncIterator[None]:
    node, resources = workload.node, workload.spec.get("resources", {})
    uses = int(bool(resources.get("claims") or _GPU in resources.get("limits", ())))
    await workload.activity.pause(workload.seconds)
    await node.until(lambda: node.loaded or not uses)
    workload.log.extend([f"GPU 0: (UUID: {node.machine.gpus[node.users % len(node.machine.gpus)]})"] if uses else [])
    node.users += uses
    try:
        yield
    finally:
        node.users -= uses


_BY_ROLE: dict[str, Callable[[Container], AbstractAsyncContextManager[None]]] = {
    "driver": _driver,
    "device-plugin": _device_plugin,
    "dra-driver": _dra_plugin,
    "pause": _workload,
}
