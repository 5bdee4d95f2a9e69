"""The simulated operands that prepare GPUs: for MIG, passthrough, vGPUs and confidential computing."""

from contextlib import suppress

from conformance.clusters.simulated.nvidia.container import Container, Crash
from conformance.gpus import machines, mig
from conformance.gpus.gpu import Unworkable, named_entries
from conformance.gpus.pauses import FOR_CC, FOR_MIG, FOR_VGPU
from conformance.kube.api import POD
from conformance.kube.objects import labels_of, name_of


async def run_mig_manager(manager: Container) -> None:
    await manager.node.until(lambda: manager.node.loaded)
    await manager.start()
    async for name in manager.values_of(mig.LABEL):
        try:
            if name:
                await _lay_out(manager, name)
                await manager.label({mig.STATE_LABEL: "success"})
        except Unworkable as error:
            manager.log.append(f"cannot apply {name}: {error}")
            await manager.label({mig.STATE_LABEL: "failed"})


async def _lay_out(manager: Container, name: str) -> None:
    node, file = manager.node, manager.environment.get("CONFIG_FILE")
    config = await manager.read_config(file) if file else mig.generated_config(node.gpus)
    named_entries(config, "mig-configs", name)
    with suppress(Unworkable):
        if mig.laid_out(node.gpus, config, name) == node.gpus:
            return
    await manager.label({mig.STATE_LABEL: "pending"})
    async with manager.pausing(FOR_MIG):
        if node.users:
            raise Unworkable("a GPU is in use by another client")
        node.gpus = mig.laid_out(node.gpus, config, name)
        for pod in [pod for pod in node.pods.values() if labels_of(pod).get("app") == "nvidia-operator-validator"]:
            await manager.client.request("DELETE", POD.path(manager.namespace, name_of(pod)))


async def run_vfio_manager(manager: Container) -> None:
    try:
        manager.node.has_vfio = True
        manager.node.notify()
        await manager.start()
        await manager.idle()
    finally:
        manager.node.has_vfio = False


async def run_vgpu_device_manager(manager: Container) -> None:
    node, default = manager.node, manager.environment.get("DEFAULT_VGPU_CONFIG", "")
    await manager.start()
    async for label in manager.values_of(machines.VGPU_LABEL):
        name, default = label or default, ""  # removing the label changes nothing until it restarts
        try:
            if name:
                config = await manager.read_config(manager.environment.get("CONFIG_FILE", ""))
                if (wanted := machines.vgpu_types(node.gpus, config, name)) != node.vgpus:
                    await manager.label({machines.VGPU_STATE_LABEL: "pending"})
                    async with manager.pausing(FOR_VGPU):
                        node.vgpus = wanted
                await manager.label({machines.VGPU_STATE_LABEL: "success"})
        except Unworkable as error:
            manager.log.append(f"cannot apply {name}: {error}")
            await manager.label({machines.VGPU_STATE_LABEL: "failed"})


async def run_cc_manager(manager: Container) -> None:
    node, is_capable = manager.node, machines.can_be_confidential(manager.node.gpus)
    default = manager.environment.get("DEFAULT_CC_MODE", "on") if is_capable else "off"
    await manager.start()
    async for label in manager.values_of(machines.CC_LABEL):
        if (mode := label or default) != "off" and not is_capable:
            raise Crash("the GPUs cannot do confidential computing")
        if mode != node.settings.setdefault("cc-mode", mode):
            async with manager.pausing(FOR_CC):
                node.settings["cc-mode"] = mode
        await manager.label(machines.cc_labels(mode))
