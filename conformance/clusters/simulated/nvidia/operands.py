"""What each stand-in would do on a node. A container that is not listed here just runs."""

import re
from collections.abc import Awaitable, Callable

from conformance.clusters.simulated.node import Node
from conformance.clusters.simulated.nvidia import drivers, managers, plugins
from conformance.clusters.simulated.nvidia.container import Container
from conformance.gpus.evictions import asks_for_gpus
from conformance.gpus.machines import PASSTHROUGH, VGPU, WORKLOAD_LABEL, WORKLOADS
from conformance.images.stand_ins import program_of, role_of
from conformance.kube.api import Object

_MARKER = re.compile(r"validations/([\w-]+)-ready")
_ALL_MARKERS = "validations/*"
_WAIT = re.compile(r"\b(?:until|while)\b(.*?)\bdo\b")
_SKIPPED_UNLESS = re.compile(r'workload-type\)" != "([\w-]+)"')
_ONLY_FOR = {"vfio-pci": PASSTHROUGH, "vgpu-manager": VGPU, "vgpu-devices": VGPU}
_IS_VALID: dict[str, Callable[[Node], object]] = {
    "plugin": lambda node: node.loaded and node.offered,
    "cc-manager": lambda node: True,
    "vfio-pci": lambda node: node.has_vfio,
    "vgpu-manager": lambda node: node.has_vgpu_manager,
    "vgpu-devices": lambda node: node.vgpus,
}


async def run_to_its_end(init: Container) -> None:
    node, component = init.node, init.environment.get("COMPONENT", "")
    if role_of(init.spec) == "driver-manager":
        await drivers.clear_the_way(init)
    elif "nvidia-validator" in init.script and component:
        await _validate(init, component)
    elif program_of(init.spec) == "config-manager":
        if name := node.labels.get(init.environment.get("NODE_LABEL", "")) or init.environment.get("DEFAULT_CONFIG"):
            await init.read_config(f"{init.environment.get('CONFIG_FILE_SRCDIR')}/{name}")
    else:
        if only := _SKIPPED_UNLESS.search(init.script):
            await node.until(lambda: node.workload)
        for markers in map(_MARKER.findall, [] if only and only[1] != node.workload else _WAIT.findall(init.script)):
            await node.until(lambda: not markers or node.markers.intersection(markers))  # noqa: B023


async def _validate(validator: Container, component: str) -> None:
    node = validator.node
    # A real hook is done long before a driver is. Here everything is quick, and it would remove the new markers.
    await node.until(lambda: not any(_is_about_to_clear_markers(pod, node) for pod in node.pods.values()))
    if component in _ONLY_FOR:
        named = (node.labels.get(WORKLOAD_LABEL), validator.environment.get("DEFAULT_GPU_WORKLOAD_CONFIG"), PASSTHROUGH)
        node.workload = next(str(name) for name in named if name in WORKLOADS)
        node.notify()
    if _ONLY_FOR.get(component, node.workload) == node.workload:
        await node.until(lambda: _IS_VALID[component](node) if component in _IS_VALID else node.loaded)
        node.markers.add(component)
        node.notify()


def _is_about_to_clear_markers(pod: Object, node: Node) -> bool:
    is_selected = pod["spec"].get("nodeSelector", {}).items() <= node.labels.items()
    return not is_selected and any(_ALL_MARKERS in _hook_of(container) for container in pod["spec"]["containers"])


def _hook_of(container: Object) -> str:
    return " ".join(container.get("lifecycle", {}).get("preStop", {}).get("exec", {}).get("command", ()))


async def run_for_ever(container: Container) -> None:
    role, node, hook = role_of(container.spec), container.node, _hook_of(container.spec)
    try:
        await (_BY_PROGRAM.get(program_of(container.spec)) or _BY_ROLE.get(role, _plain))(container)
    finally:
        if _ALL_MARKERS in hook:
            node.markers.clear()
            node.workload = node.workload if "*-ready" in hook else ""


def exporter_page(node: Node) -> str:
    gpus = enumerate(node.gpus if node.loaded else ())
    return "".join(f'DCGM_FI_DEV_GPU_TEMP{{gpu="{index}",UUID="{gpu.uuid}"}} 30\n' for index, gpu in gpus)


async def _plain(container: Container) -> None:
    await container.start()
    await container.idle()


async def _workload(workload: Container) -> None:
    node, limits = workload.node, workload.spec.get("resources", {}).get("limits", {})
    uses = int(asks_for_gpus(workload.pod) or "NVIDIA_VISIBLE_DEVICES" in workload.environment)
    await workload.activity.pause(workload.seconds)
    await node.until(lambda: node.loaded or not uses)
    if uses:
        whole = [gpu for gpu in node.gpus if not gpu.mig and not any("/mig-" in name for name in limits)]
        gpu = whole[node.users % len(whole)] if whole else next(gpu for gpu in node.gpus if gpu.mig)
        workload.log.append(f"GPU 0: (UUID: {gpu.uuid})")
        workload.log.extend(f"  MIG {device.profile} Device 0: (UUID: {device.uuid})" for device in (gpu.mig or ())[:1])
    node.users += uses
    try:
        workload.report_ready()
        await workload.idle()
    finally:
        node.users -= uses


Behaviour = Callable[[Container], Awaitable[None]]
_BY_PROGRAM: dict[str, Behaviour] = {
    "nvidia-device-plugin": plugins.run_device_plugin,
    "gpu-feature-discovery": plugins.run_feature_discovery,
}
_BY_ROLE: dict[str, Behaviour] = {
    "driver": drivers.run_driver,
    "vgpu-manager": drivers.run_driver,
    "gds": drivers.run_extra_module,
    "gdrcopy": drivers.run_extra_module,
    "dra-driver": plugins.run_dra_plugin,
    "sandbox-device-plugin": plugins.run_sandbox_plugin,
    "kata-device-plugin": plugins.run_sandbox_plugin,
    "mig-manager": managers.run_mig_manager,
    "vfio-manager": managers.run_vfio_manager,
    "vgpu-device-manager": managers.run_vgpu_device_manager,
    "cc-manager": managers.run_cc_manager,
    "pause": _workload,
}
