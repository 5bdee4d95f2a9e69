"""What the device plugin offers and feature discovery labels, given the configuration that both read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.gpus.gpu import Gpu, Unworkable

GPU, CONFIG_LABEL = "nvidia.com/gpu", "nvidia.com/device-plugin.config"
FEATURE_LABELS = "nfd.node.kubernetes.io/feature-labels"  # the annotation in which NFD lists those that it has set
REPLICA = "::"  # between a device's UUID and the number of its share
_MOST_REPLICAS = 1000


@dataclass(frozen=True)
class PluginConfig:
    mig_strategy: str = "none"
    sharing: str = "none"  # or time-slicing, or mps
    replicas: Mapping[str, int] = field(default_factory=dict)  # by resource
    renames: bool = False

    @classmethod
    def of(cls, content: Any, mig_strategy: str = "") -> "PluginConfig":
        """From the parsed file, if there is one. A strategy from the environment wins over the file's."""
        try:
            content = content or {}
            strategy = mig_strategy or (content.get("flags") or {}).get("migStrategy") or "none"
            if content.get("version", "v1") != "v1" or strategy not in ("none", "single", "mixed"):
                raise Unworkable("the configuration has an unknown version or MIG strategy")
            for sharing, key in (("mps", "mps"), ("time-slicing", "timeSlicing")):
                if section := (content.get("sharing") or {}).get(key):
                    return cls(strategy, sharing, _replicas(section["resources"]), bool(section.get("renameByDefault")))
        except (AttributeError, KeyError, TypeError) as error:
            raise Unworkable(f"the configuration is malformed: {error!r}") from error
        return cls(strategy)


def _replicas(resources: Any) -> dict[str, int]:
    replicas = {"nvidia.com/" + entry["name"].removeprefix("nvidia.com/"): entry["replicas"] for entry in resources}
    if not replicas or not all(type(count) is int and 2 <= count <= _MOST_REPLICAS for count in replicas.values()):
        raise Unworkable(f"each shared resource needs 2 to {_MOST_REPLICAS} replicas")
    return replicas


def offered_devices(gpus: Sequence[Gpu], config: PluginConfig) -> dict[str, list[str]]:
    """The ids that the kubelet gets, by resource."""
    is_split = config.mig_strategy != "none" and any(gpu.mig for gpu in gpus)
    if config.sharing == "mps" and (is_split or config.mig_strategy == "mixed"):
        raise Unworkable("MPS does not go with MIG")
    offered = {}
    for resource, uuids in _devices(gpus, config.mig_strategy).items():
        if count := config.replicas.get(resource):
            shares = [f"{uuid}{REPLICA}{number}" for uuid in uuids for number in range(count)]
            offered[resource + ".shared" * config.renames] = shares
        else:
            offered[resource] = uuids
    return offered


def _devices(gpus: Sequence[Gpu], strategy: str) -> dict[str, list[str]]:
    if strategy == "single" and not _is_uniform(gpus):
        raise Unworkable("under the strategy `single`, all GPUs must be split alike")
    devices = defaultdict(list)
    for gpu in gpus:
        if gpu.mig is None or strategy == "none":
            devices[GPU].append(gpu.uuid)
        for device in (gpu.mig or ()) if strategy != "none" else ():
            devices[GPU if strategy == "single" else _mig_resource(device.profile)].append(device.uuid)
    return devices


def _is_uniform(gpus: Sequence[Gpu]) -> bool:
    profiles = {device.profile for gpu in gpus for device in gpu.mig or ()}
    return all(gpu.mig is None for gpu in gpus) or (len(profiles) == 1 and all(gpu.mig for gpu in gpus))


def _mig_resource(profile: str) -> str:
    return f"nvidia.com/mig-{profile.replace('+', '.')}"


def version_labels(driver: str, cuda: int) -> dict[str, str]:
    """Of feature discovery, from the two versions as NVML gives them."""
    return {
        "nvidia.com/cuda.driver-version.full": driver,
        "nvidia.com/cuda.runtime-version.full": f"{cuda // 1000}.{cuda % 1000 // 10}",
    }


def feature_labels(gpus: Sequence[Gpu], config: PluginConfig) -> dict[str, str]:
    """Those of feature discovery's labels that say what the node offers, or that the operator reads."""
    if not gpus:
        return {}
    strategy, whole = config.mig_strategy, [gpu for gpu in gpus if gpu.mig is None]
    model = (whole or gpus)[-1]

    def labels_of(resource: str, count: int, *product: str, can_share: bool = True) -> dict[str, str]:
        replicas = config.replicas.get(resource, 1) if can_share else 0
        words = [*re.sub(r"[^-\w. ]", "", " ".join([model.name, *product]), flags=re.ASCII).split()]
        words += ["SHARED"] * (replicas > 1 and not config.renames)
        values = {"count": count, "product": "-".join(words), "replicas": replicas}
        values["sharing-strategy"] = config.sharing if replicas > 1 else "none"
        return {f"{resource}.{key}": str(value) for key, value in values.items()}

    labels = labels_of(GPU, sum(gpu.name == model.name for gpu in gpus), can_share=bool(whole))
    profiles = [device.profile.replace("+", ".") for gpu in gpus for device in gpu.mig or ()]
    if strategy == "single" and not _is_uniform(gpus):
        labels = labels_of(GPU, 0, "MIG", "INVALID", can_share=False) | {f"{GPU}.sharing-strategy": ""}
    elif strategy != "none":
        for profile in set(profiles):
            resource = GPU if strategy == "single" else _mig_resource(profile)
            labels |= labels_of(resource, profiles.count(profile), "MIG", profile)
    return labels | {
        "nvidia.com/mig.capable": str(any(gpu.is_mig_capable for gpu in gpus)).lower(),
        "nvidia.com/mps.capable": str(config.sharing == "mps").lower(),
        **({} if strategy == "none" else {"nvidia.com/mig.strategy": strategy}),
    }
