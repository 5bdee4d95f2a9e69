"""What a node offers through DRA, read from its ResourceSlices as the scheduler reads them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from conformance.kube.api import RESOURCE_SLICE, Object
from conformance.targets.nvidia.offers import Count, Offer, labelled_gpus, mig_problems
from conformance.timeline.state import State

GPU_DRIVER, DOMAIN_DRIVER = "gpu.nvidia.com", "compute-domain.nvidia.com"


def current_slices(state: State, driver: str) -> dict[str, list[Object]]:
    """The specs of a driver's slices by node, without those that a later generation of their pool has replaced."""
    specs = [found["spec"] for found in state.all(RESOURCE_SLICE) if found["spec"]["driver"] == driver]
    newest: defaultdict[str, int] = defaultdict(int)
    for spec in specs:
        newest[_pool_of(spec)] = max(newest[_pool_of(spec)], _generation_of(spec))
    by_node = defaultdict(list)
    for spec in specs:
        if _generation_of(spec) == newest[_pool_of(spec)]:
            by_node[spec.get("nodeName", "")].append(spec)
    return dict(by_node)


def offer_of_gpus(node: Object, slices: Sequence[Object]) -> Offer:
    devices, labelled = _devices(slices), labelled_gpus(node)
    gpus, problems = _physical(devices), [*_unusable(slices), *mig_problems(node)]
    if not devices:
        problems.append(f"publishes no GPU in a ResourceSlice of {GPU_DRIVER}")
    elif gpus < labelled.least:
        problems.append(f"publishes {gpus} GPUs, and its labels show {labelled}")
    usable = usable_devices(slices)
    return Offer(len(usable), Count.exactly(max(gpus, labelled.least)) if gpus else labelled, tuple(problems))


def usable_devices(slices: Sequence[Object]) -> list[Object]:
    return [device for device in _devices(slices) if not _blocking_taints(device)]


def domain_problems(slices: Sequence[Object]) -> Iterator[str]:
    yield from _unusable(slices)
    if not _devices(slices):
        yield f"publishes no device in a ResourceSlice of {DOMAIN_DRIVER}"


def _unusable(slices: Sequence[Object]) -> Iterator[str]:
    for name, pool in {_pool_of(spec): spec.get("pool", {}) for spec in slices}.items():
        if (found := sum(_pool_of(spec) == name for spec in slices)) < pool.get("resourceSliceCount", 1):
            yield f"has {found} of the {pool['resourceSliceCount']} ResourceSlices of its pool"
    for device in _devices(slices):
        if taints := _blocking_taints(device):
            yield f"has the device {device['name']} tainted with {', '.join(taints)}"


def _devices(slices: Sequence[Object]) -> list[Object]:
    """The devices in those slices. v1beta1 has all but the name under `basic`."""
    return [device | (device.get("basic") or {}) for spec in slices for device in spec.get("devices") or []]


def _blocking_taints(device: Object) -> list[str]:
    return [taint["key"] for taint in device.get("taints") or [] if taint["effect"] in ("NoSchedule", "NoExecute")]


def _physical(devices: Sequence[Object]) -> int:
    """One GPU may be published many times: whole, as each MIG device that it has or could have, and for VFIO."""
    addresses = [attribute_of(device, "pciBusID") for device in devices]
    if all(addresses):
        return len(set(addresses))
    for_vfio = [device for device in devices if attribute_of(device, "type") == "vfio"]
    return max(len(for_vfio), len({_gpu_of(device) for device in devices if attribute_of(device, "type") != "vfio"}))


def _gpu_of(device: Object) -> str:
    """Identify the device's physical GPU. Names go gpu-0, gpu-0-mig-1g5gb-19-0 and so on."""
    return attribute_of(device, "parentUUID") or attribute_of(device, "uuid") or device["name"].partition("-mig-")[0]


def attribute_of(device: Object, name: str) -> str:
    attributes = (device.get("attributes") or {}).items()
    return next((value.get("string", "") for key, value in attributes if key.rpartition("/")[2] == name), "")


def _pool_of(spec: Object) -> str:
    return str(spec.get("pool", {}).get("name") or spec.get("nodeName"))


def _generation_of(spec: Object) -> int:
    return int(spec.get("pool", {}).get("generation", 0))
