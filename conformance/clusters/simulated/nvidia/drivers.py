"""The simulated driver, and the manager that comes before it."""

from contextlib import suppress

from conformance.clusters.simulated.nvidia.container import Container, Crash
from conformance.gpus.evictions import may_evict, pods_to_evict
from conformance.gpus.pauses import DEPLOY, FOR_A_DRIVER, OF_SANDBOXES, OF_THE_DRA_PLUGIN, PAUSES_WITHOUT_A_MODULE
from conformance.images.stand_ins import command_of, role_of
from conformance.kube.api import NODE, POD, Object
from conformance.kube.objects import is_terminating, name_of

_DRIVER_IS_SLOWER = 3
_DIGEST = "DRIVER_CONFIG_DIGEST"


async def run_driver(driver: Container) -> None:
    node, digest = driver.node, driver.environment.get(_DIGEST, "")
    if "reload_nvidia_peermem" in command_of(driver.spec):
        await run_extra_module(driver)
    is_for_vgpus = role_of(driver.spec) == "vgpu-manager"
    try:
        if not (digest and node.loaded and node.digest == digest):
            _unload(driver)
            await node.until(lambda: "held" not in node.settings)
            if "broken" in node.settings or node.has_vfio:
                raise Crash("the module did not build" if "broken" in node.settings else "the module found no GPU")
            await driver.activity.pause(driver.seconds * _DRIVER_IS_SLOWER + float(node.settings.get("slow", 0)))
            node.digest, node.has_vgpu_manager = digest, is_for_vgpus
            node.set_module(True)
        driver.report_ready()
        await driver.idle()
    finally:
        with suppress(Crash):
            if not is_for_vgpus:  # as its stand-in does
                _unload(driver)


async def run_extra_module(container: Container) -> None:
    await container.node.until(lambda: container.node.loaded)
    await container.start()
    await container.idle()


async def clear_the_way(manager: Container) -> None:
    node, digest = manager.node, manager.environment.get(_DIGEST)
    if node.settings.get("preinstalled") == "/usr":
        await manager.label({f"{DEPLOY}driver": "pre-installed"})
        await manager.idle()
    evicts, must_unload = may_evict(node.annotations, manager.environment), not (node.loaded and node.digest == digest)
    try:
        if node.loaded:
            await manager.pause(FOR_A_DRIVER)
            if must_unload and evicts:
                await _set_cordon(manager, True)
                for pod in pods_to_evict([*node.pods.values()], manager.environment):
                    await _evict(manager, pod)
        elif manager.environment.get(PAUSES_WITHOUT_A_MODULE):
            await manager.pause(OF_SANDBOXES)
        await manager.pause(OF_THE_DRA_PLUGIN)
        if must_unload:
            _unload(manager)
            node.has_vfio = False
    finally:
        if evicts:
            await _set_cordon(manager, None)
        await manager.label(FOR_A_DRIVER.ended(node.labels) | OF_THE_DRA_PLUGIN.ended(node.labels))


def _unload(container: Container) -> None:
    if container.node.loaded:
        if container.node.users:
            raise Crash("the module nvidia is in use")
        container.node.set_module(False)


async def _set_cordon(manager: Container, is_cordoned: bool | None) -> None:
    await manager.client.request("PATCH", NODE.path(name=manager.node.name), {"spec": {"unschedulable": is_cordoned}})


async def _evict(manager: Container, pod: Object) -> None:
    path = POD.path(pod["metadata"]["namespace"], name_of(pod)) + "/eviction"
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    while present := manager.node.pods.get(pod["metadata"]["uid"]):
        if not is_terminating(present):
            await manager.client.request("POST", path, eviction)
        await manager.activity.pause(manager.seconds)
