"""The simulated operands that publish GPUs: the plugins and feature discovery."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace

from conformance.clusters.simulated.nvidia.container import Container
from conformance.gpus.machines import KATA_RESOURCE, passthrough_resource, vgpu_resource
from conformance.gpus.sharing import CONFIG_LABEL, FEATURE_LABELS, PluginConfig, feature_labels, offered_devices
from conformance.images.stand_ins import program_of
from conformance.kube.api import RESOURCE_SLICE


async def run_device_plugin(plugin: Container) -> None:
    node = plugin.node
    await plugin.activity.pause(plugin.seconds)
    await node.until(lambda: node.loaded)
    try:
        async for config in _configs(plugin):
            await plugin.offer({name: len(ids) for name, ids in offered_devices(node.gpus, config).items()})
            plugin.report_ready()
    finally:
        await plugin.offer({})


async def run_feature_discovery(discovery: Container) -> None:
    node = discovery.node
    await discovery.activity.pause(discovery.seconds)
    await node.until(lambda: node.loaded)
    async for config in _configs(discovery):
        labels, earlier = feature_labels(node.gpus, config), node.annotations.get(FEATURE_LABELS, "").split(",")
        labels |= node.machine.version_labels if labels else {}
        await discovery.label(dict.fromkeys(filter(None, earlier)) | labels, {FEATURE_LABELS: ",".join(sorted(labels))})
        discovery.report_ready()


async def _configs(reader: Container) -> AsyncIterator[PluginConfig]:
    """The first, and each one that the config manager beside it switches to."""
    strategy, specs = reader.environment.get("MIG_STRATEGY", ""), reader.pod["spec"]["containers"]
    managers = [replace(reader, spec=spec) for spec in specs if program_of(spec) == "config-manager"]
    if not (managers and reader.environment.get("CONFIG_FILE")):
        yield PluginConfig.of(None, strategy)
        await reader.idle()
    settings = managers[0].environment
    async for label in reader.values_of(settings.get("NODE_LABEL", CONFIG_LABEL)):
        name = label or settings.get("DEFAULT_CONFIG")
        content = await reader.read_config(f"{settings.get('CONFIG_FILE_SRCDIR')}/{name}") if name else None
        yield PluginConfig.of(content, strategy)


async def run_sandbox_plugin(plugin: Container) -> None:
    node, is_kata = plugin.node, program_of(plugin.spec) == "nvidia-sandbox-device-plugin"
    await plugin.activity.pause(plugin.seconds)
    resources = [KATA_RESOURCE if is_kata else passthrough_resource(gpu.name) for gpu in node.gpus if node.has_vfio]
    try:
        await plugin.offer(Counter(resources + [vgpu_resource(kind) for _, kind in node.vgpus if not is_kata]))
        plugin.report_ready()
        await plugin.idle()
    finally:
        await plugin.offer({})


async def run_dra_plugin(plugin: Container) -> None:
    node = plugin.node
    await plugin.activity.pause(plugin.seconds)
    if "gpu-kubelet-plugin" in plugin.script:
        driver = "gpu.nvidia.com"
        devices = {f"gpu-{index}": {"type": "gpu", "uuid": gpu.uuid} for index, gpu in enumerate(node.gpus)}
    elif "compute-domain-kubelet-plugin" in plugin.script:
        driver, devices = "compute-domain.nvidia.com", {f"{kind}-0": {"type": kind} for kind in ("daemon", "channel")}
    else:
        plugin.report_ready()
        await plugin.idle()
    await node.until(lambda: node.loaded)
    listed = [
        {"name": name, "attributes": {key: {"string": value} for key, value in attributes.items()}}
        for name, attributes in devices.items()
    ]
    pool, name = {"name": node.name, "generation": 1, "resourceSliceCount": 1}, f"{node.name}-{driver}"
    spec = {"driver": driver, "nodeName": node.name, "pool": pool, "devices": listed}
    try:
        await plugin.client.request("POST", RESOURCE_SLICE.path(), {"metadata": {"name": name}, "spec": spec})
        plugin.report_ready()
        await plugin.idle()
    finally:
        await plugin.client.request("DELETE", RESOURCE_SLICE.path(name=name))
