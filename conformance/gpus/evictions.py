"""Which pods the driver manager evicts before it unloads a module."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.gpus.gpu import Unworkable

Pod = dict[str, Any]
UPGRADES_ARE_ON = "nvidia.com/gpu-driver-upgrade-enabled"


def may_evict(annotations: Mapping[str, str], environment: Mapping[str, str]) -> bool:
    """With automatic upgrades, that is the operator's job."""
    return annotations.get(UPGRADES_ARE_ON) != "true" and environment.get("ENABLE_GPU_POD_EVICTION", "true") == "true"


def asks_for_gpus(pod: Pod) -> bool:
    resources = [container.get("resources", {}) for container in pod["spec"]["containers"]]
    names = (name for asked in resources for name in (*asked.get("limits", ()), *asked.get("requests", ())))
    return any(name.startswith(("nvidia.com/gpu", "nvidia.com/mig-")) for name in names) or bool(
        pod["spec"].get("resourceClaims")
    )


def pods_to_evict(pods: Sequence[Pod], environment: Mapping[str, str]) -> list[Pod]:
    """Of a node's pods. As with `kubectl drain`, one that may not go stops them all."""
    chosen = []
    for pod in pods:
        owners = [owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())]
        if not asks_for_gpus(pod) or "DaemonSet" in owners or pod["status"].get("phase") in ("Succeeded", "Failed"):
            continue
        has_storage = any("emptyDir" in volume for volume in pod["spec"].get("volumes", ()))
        if has_storage and environment.get("DRAIN_DELETE_EMPTYDIR_DATA") != "true":
            raise Unworkable(f"cannot evict {pod['metadata']['name']}, which has local storage")
        if not owners and environment.get("DRAIN_USE_FORCE") != "true":
            raise Unworkable(f"cannot evict {pod['metadata']['name']}, which has no controller")
        chosen.append(pod)
    return chosen
