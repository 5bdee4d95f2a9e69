"""The setups that plans, experiments, `up` and `explore` know by name."""

import json
from dataclasses import replace
from typing import Any

from conformance.clusters.pools import NodePool
from conformance.targets.setups import CLUSTER_POLICY, DRA, DRIVER_WITH_ITS_SECRET, GPU_CLUSTER, NVIDIA_DRIVER, Setup

RHCOS_BUILD = "418.94.202601010000-0"
OPENSHIFT_POOL = NodePool(
    system="rhcos",
    version="4.18",
    kernel="5.14.0-427.el9.x86_64",
    labels=(f"feature.node.kubernetes.io/system-os_release.OSTREE_VERSION={RHCOS_BUILD}",),
    runtime="cri-o",
)
_SMALL = replace(CLUSTER_POLICY, gpus=2, hostengine=False)


def _shares(how: str, replicas: int, **others: object) -> str:
    resources = [{"name": "nvidia.com/gpu", "replicas": replicas}]
    return json.dumps({"version": "v1", "sharing": {how: {"resources": resources, **others}}})


def _sharing(default: str) -> Setup:
    configs = {
        "whole": json.dumps({"version": "v1"}),
        "halves": _shares("timeSlicing", 2),
        "quarters": _shares("timeSlicing", 4),
        "renamed": _shares("timeSlicing", 3, renameByDefault=True),
        "mps-halves": _shares("mps", 2),
        "mps-quarters": _shares("mps", 4),
    }
    config = {"create": True, "name": "shared-gpus", "default": default, "data": configs}
    return _SMALL.with_values({"devicePlugin": {"config": config}})


def _for_machines(workload: str, **others: Any) -> Setup:
    return _SMALL.with_values({"sandboxWorkloads": {"enabled": True, "defaultWorkload": workload, **others}})


_SWITCHED_ON = {"enabled": True}
_LAYOUTS = {
    "all-disabled": [{"devices": "all", "mig-enabled": False}],
    "second-gpu": [
        {"devices": [0], "mig-enabled": False},
        {"devices": [1], "mig-enabled": True, "mig-devices": {"2g.10gb": 2, "3g.20gb": 1}},
    ],
    "too-many": [{"devices": "all", "mig-enabled": True, "mig-devices": {"3g.20gb": 3}}],
}
_OWN_LAYOUTS = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "own-layouts"},
    "data": {"config.yaml": json.dumps({"version": "v1", "mig-configs": _LAYOUTS})},
}
NAMED_SETUPS = {
    "cluster-policy": CLUSTER_POLICY,
    "nvidia-driver": NVIDIA_DRIVER,
    "nvidia-driver-with-secret": DRIVER_WITH_ITS_SECRET,
    "gpu-cluster": GPU_CLUSTER,
    "dra": DRA,
    "cluster-policy-with-spare-node": replace(CLUSTER_POLICY, spare_nodes=1),
    "mig": replace(_SMALL, gpu_profile="a100")
    .with_objects([_OWN_LAYOUTS])
    .with_values({"mig": {"strategy": "single"}, "migManager": _SWITCHED_ON}),
    "time-slicing": _sharing("halves"),
    "mps": _sharing("mps-halves"),
    "passthrough": _for_machines("vm-passthrough"),
    "vgpu": replace(_for_machines("vm-vgpu").with_values({"vgpuManager": _SWITCHED_ON}), gpu_profile="a100"),
    "kata": replace(_for_machines("vm-passthrough", mode="kata"), gpu_profile="h100"),
    "host-driver": replace(_SMALL, host_driver=True),
    "rhel": replace(_SMALL, pools=(NodePool(system="rhel", version="9.6", kernel="5.14.0-570.el9.x86_64"),)),
    "driver-extras": _SMALL.with_values(
        {"driver": {"rdma": _SWITCHED_ON}, "gds": _SWITCHED_ON, "gdrcopy": _SWITCHED_ON}
    ),
    "openshift": replace(_SMALL, is_openshift=True, pools=(OPENSHIFT_POOL,)).with_values(
        {"operator": {"use_ocp_driver_toolkit": True}}
    ),
}
