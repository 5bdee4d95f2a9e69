"""What a node offers through a device plugin, against what its capacity and feature discovery's labels make due."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.kube.api import Object
from conformance.kube.objects import labels_of

GPU = "nvidia.com/gpu"
_SHARED = ".shared"
_FOR_CONTAINERS = re.compile(r"nvidia\.com/(gpu|mig-.+?)(\.shared)?")
# Kata's plugin has one name for all. KubeVirt's takes the model's or the vGPU type's, or else the PCI id.
_FOR_MACHINES = re.compile(r"nvidia\.com/(?!.*(?i:nvswitch|audio))(pgpu.*|[0-9a-f]{4}|[A-Z][A-Z0-9]*[_-].+)")
_MIG_COUNT = re.compile(r"(nvidia\.com/mig-.+)\.count")
_MIG_PROFILE = re.compile(r"(?:mig|MIG)-(\d+c\.)?(\d+)g\.")
_SLICES_PER_GPU = 7
# If every GPU is filled with one profile: how many instances each holds, by the profile's slices. It varies by model.
_INSTANCES_PER_GPU = {1: (7, 4), 2: (3, 2), 3: (2,)}


@dataclass(frozen=True)
class Count:
    """A range for the number of physical GPUs, which the API does not always show exactly."""

    least: int = 0
    most: float = math.inf

    @classmethod
    def exactly(cls, number: int) -> "Count":
        return cls(number, number)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.least + other.least, self.most + other.most)

    def __str__(self) -> str:
        if self.most == math.inf:
            return f"at least {self.least}"
        return str(self.least) if self.least == self.most else f"{self.least} to {self.most}"


@dataclass(frozen=True)
class Offer:
    devices: int = 0  # that can be allocated: whole GPUs, shares or MIG devices
    gpus: Count = field(default_factory=Count)
    problems: tuple[str, ...] = ()  # each follows the node's name


def has_gpu_capacity(node: Object) -> bool:
    return any(_quantities(node, "capacity", _FOR_CONTAINERS).values())


def allocatable_gpus(node: Object) -> dict[str, int]:
    return {name: count for name, count in _quantities(node, "allocatable", _FOR_CONTAINERS).items() if count}


def offer_to_containers(node: Object, may_share: bool) -> Offer:
    """With `may_share`, a device need not be a whole GPU even if no label says so."""
    allocatable, capacity = (_quantities(node, part, _FOR_CONTAINERS) for part in ("allocatable", "capacity"))
    labels = labels_of(node)
    due = _due(labels, has_mig=any("/mig-" in name and number for name, number in allocatable.items()))
    offered = {name: allocatable.get(name, 0) + allocatable.get(name + _SHARED, 0) for name in due}
    short = {name for name, (number, _) in due.items() if offered[name] < number}
    # After a change of sharing or MIG, the kubelet keeps the old resource's capacity for some minutes.
    is_accounted_for = bool(due) and not short and f"{GPU}.replicas" in labels
    withdrawn = {name for name in capacity if is_accounted_for and not allocatable.get(name)}
    problems = [
        *_unhealthy(allocatable, {name: number for name, number in capacity.items() if name not in withdrawn}),
        *(f"offers {offered[name]} {name}, and {due[name][0]} are due ({due[name][1]})" for name in sorted(short)),
        *mig_problems(node),
    ]
    if not (devices := sum(allocatable.values())) and not problems:
        problems.append("offers no GPU")
    return Offer(devices, _physical(node, allocatable | capacity, may_share), tuple(problems))


def offer_to_machines(node: Object, has_plugin: bool, is_vgpu: bool) -> Offer:
    """Without the operator's plugin, KubeVirt offers the GPUs itself, under names that its administrator chose."""
    allocatable, capacity = (_quantities(node, part, _FOR_MACHINES) for part in ("allocatable", "capacity"))
    problems, devices = list(_unhealthy(allocatable, capacity)), sum(allocatable.values())
    if has_plugin and not devices and not problems:
        problems.append("offers no GPU to virtual machines")
    if (state := labels_of(node).get("nvidia.com/vgpu.config.state", "success")) != "success" and is_vgpu:
        problems.append(f"has nvidia.com/vgpu.config.state={state}")
    total = sum((allocatable | capacity).values())
    return Offer(devices, Count(1 if is_vgpu else total, total) if total else Count(), tuple(problems))


def labelled_gpus(node: Object) -> Count:
    labels = labels_of(node)
    if not (count := _number(labels, f"{GPU}.count")):
        return Count()
    profile = _MIG_PROFILE.search(labels.get(f"{GPU}.product", ""))
    if not profile:
        return Count.exactly(count)
    # Under the strategy `single`, the label counts MIG devices.
    config, slices = labels.get("nvidia.com/mig.config", ""), int(profile[2])
    if config.startswith("all-") and not profile[1]:
        densities = (1,) if config.endswith((".me", ".me.all")) else _INSTANCES_PER_GPU.get(slices, (1,))
        if possible := [count // density for density in densities if not count % density]:
            return Count(min(possible), max(possible))
    return Count(math.ceil(count / max(1, _SLICES_PER_GPU // _slices_of(profile))), count)


def mig_instances(node: Object) -> int:
    """The GPU instances that the labels show. Devices that divide one between them are left out."""
    labels = labels_of(node)
    counts = _mig_counts(labels) | {labels.get(f"{GPU}.product", ""): _number(labels, f"{GPU}.count")}
    return sum(count for name, count in counts.items() if (profile := _MIG_PROFILE.search(name)) and not profile[1])


def mig_problems(node: Object) -> Iterator[str]:
    labels = labels_of(node)
    if labels.get(f"{GPU}.product", "").endswith("MIG-INVALID"):
        yield "has a MIG layout that the strategy `single` does not allow"
    if (state := labels.get("nvidia.com/mig.config.state", "success")) != "success":
        yield f"has nvidia.com/mig.config.state={state} for {labels.get('nvidia.com/mig.config', 'its MIG layout')}"


def _due(labels: dict[str, str], has_mig: bool) -> dict[str, tuple[int, str]]:
    """For each resource that the labels count, the least that is due, and why."""
    counts = _mig_counts(labels)
    if _number(labels, f"{GPU}.count") and (counts or not has_mig):  # labels that miss MIG cannot say what is whole
        counts[GPU] = _whole_gpus(labels)
    due = {}
    for name, count in counts.items():
        strategy = labels.get(f"{name}.sharing-strategy") or "none"
        is_shared = strategy != "none" or labels.get(f"{name}.product", "").endswith("-SHARED")
        replicas = _number(labels, f"{name}.replicas") or (2 if is_shared else 1)
        due[name] = count * replicas, f"its labels show {count}" + f" with {replicas} replicas each" * (replicas > 1)
    return due


def _whole_gpus(labels: dict[str, str]) -> int:
    """Under the strategy `mixed`, the label also counts the GPUs that are split, and nothing says how many are."""
    count, migs = _number(labels, f"{GPU}.count"), _mig_counts(labels)
    if not migs:
        return count
    if labels.get(f"{GPU}.replicas") == "0":  # all are
        return 0
    has_a_whole_one = _number(labels, f"{GPU}.replicas") > 0 and count > _gpus_to_hold(migs)
    return max(count - sum(migs.values()), int(has_a_whole_one))


def _physical(node: Object, capacity: dict[str, int], may_share: bool) -> Count:
    whole = capacity.get(GPU, 0) or capacity.get(GPU + _SHARED, 0)
    migs = {name: number for name, number in capacity.items() if "/mig-" in name and number}
    labels, labelled = labels_of(node), labelled_gpus(node)
    if labelled.least:
        # With several models in one node, the label counts only one of them.
        replicas = _number(labels, f"{GPU}.replicas")
        is_plain = replicas and not migs and not _MIG_PROFILE.search(labels.get(f"{GPU}.product", ""))
        return Count.exactly(max(labelled.least, whole // replicas)) if is_plain else labelled
    if not (total := whole + sum(migs.values())):
        return Count()
    if may_share or any(name.endswith(_SHARED) and number for name, number in capacity.items()):
        return Count(1, total)
    return Count(whole + _gpus_to_hold(migs), total)


def _gpus_to_hold(migs: dict[str, int]) -> int:
    profiles = ((_MIG_PROFILE.search(name), count) for name, count in migs.items())
    return math.ceil(sum(count * _slices_of(profile) for profile, count in profiles if profile) / _SLICES_PER_GPU)


def _slices_of(profile: re.Match[str]) -> int:
    return max(1, int(profile[1].removesuffix("c.") if profile[1] else profile[2]))


def _mig_counts(labels: dict[str, str]) -> dict[str, int]:
    names = (found[1] for key in labels if (found := _MIG_COUNT.fullmatch(key)))
    return {name: count for name in names if (count := _number(labels, f"{name}.count"))}


def _unhealthy(allocatable: dict[str, int], capacity: dict[str, int]) -> Iterator[str]:
    for name, number in capacity.items():
        if allocatable.get(name, 0) < number:
            yield f"offers {allocatable.get(name, 0)} {name}, and its capacity is {number}"


def _quantities(node: Object, part: str, names: re.Pattern[str]) -> dict[str, int]:
    from kubernetes.utils.quantity import parse_quantity  # slow to import

    quantities = node.get("status", {}).get(part) or {}
    return {name: int(parse_quantity(text)) for name, text in quantities.items() if names.fullmatch(name)}


def _number(labels: dict[str, str], key: str) -> int:
    return int(labels[key]) if labels.get(key, "").isdecimal() else 0
