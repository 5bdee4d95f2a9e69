"""Proves that a new cluster's mocks work, so that a broken mock is not blamed on the target."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import DRIVER_FILES, control_kernel
from conformance.clusters.time_compression import FACTOR
from conformance.errors import Inconclusive
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import NODE, POD, Kind, Object
from conformance.kube.objects import is_ready, name_of

_RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
_NAME = "gpu-conformance-self-check"
_NAMESPACE = "default"
_DRIVER_ROOT = "/run/nvidia/driver"
_PROBE_PERIOD = 100 * FACTOR
_REMEDIES = {
    "kernel": "containers do not see the fake kernel; use a runc that runs createContainer hooks",
    "nvml": "NVML was not injected into a container; check that the cache is on a filesystem that allows execution",
}
_SCRIPT = """
grep -q '^nvidia ' /proc/modules && test -f /sys/module/nvidia/refcnt && echo kernel
nvidia-smi -L >/dev/null && echo nvml
true
"""


class StartingCluster(Cluster, Protocol):
    def await_start(self, awaited: str, read: Callable[[], object]) -> None: ...


def nodes_are_ready(cluster: Cluster, others: Iterable[str] = ()) -> bool:
    """The GPU nodes, the spare ones and those others."""
    ready = {name_of(node) for node in cluster.api.get(NODE)["items"] if is_ready(node)}
    return ready.issuperset([*cluster.nodes, *cluster.spare_nodes, *others])


def check_cluster(cluster: StartingCluster) -> None:
    """Run one pod on the first node under a borrowed driver, then put the node back as it was."""
    api, node = cluster.api, cluster.nodes[0]
    if "enable_cdi = true" not in cluster.run(node, ["containerd", "config", "dump"]):
        raise Inconclusive("the cluster failed its self-check: containerd has no CDI; use containerd 1.7 or later")
    cluster.run(node, ["sh", "-c", f"mkdir -p /run/nvidia && cp -r /{DRIVER_FILES} {_DRIVER_ROOT}"])
    control_kernel(cluster, node, "load")
    api.create(_RUNTIME_CLASS, "", {"metadata": {"name": _NAME}, "handler": "nvidia"})
    cluster.await_start("the API to admit the self-check pod as configured", lambda: _admitted_as_expected(cluster))
    api.create(POD, _NAMESPACE, _pod(node))
    cluster.await_start("the first pod to run", lambda: _has_ended(api.get(POD, _NAMESPACE, _NAME)))
    working = api.text(POD.path(_NAMESPACE, _NAME) + "/log").split()
    for part, remedy in _REMEDIES.items():
        if part not in working:
            raise Inconclusive(f"the cluster failed its self-check: {remedy}")
    api.delete(POD, _NAMESPACE, _NAME)
    api.delete(_RUNTIME_CLASS, "", _NAME)
    control_kernel(cluster, node, "unload")
    cluster.run(node, ["rm", "-r", "/run/nvidia"])


def _admitted_as_expected(cluster: Cluster) -> bool:
    admitted = cluster.api.create(POD, _NAMESPACE, _pod(cluster.nodes[0]), dry_run=True)
    period = admitted["spec"]["containers"][0]["livenessProbe"]["periodSeconds"]
    return bool(period == (_PROBE_PERIOD if cluster.shape.real_time else _PROBE_PERIOD // FACTOR))


def _has_ended(pod: Object) -> bool:
    for status in pod["status"].get("containerStatuses", []):
        problem = status["state"].get("waiting") or status["state"].get("terminated") or {}
        if problem.get("reason", "").endswith("Error"):
            raise Inconclusive(f"the cluster cannot start containers: {problem.get('message', problem['reason'])}")
    return bool(pod["status"]["phase"] == "Succeeded")


def _pod(node: str) -> Object:
    container: dict[str, Any] = {
        "name": "check",
        "image": PAUSE_IMAGE,
        "command": ["sh", "-c", _SCRIPT],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}],
        "livenessProbe": {"exec": {"command": ["true"]}, "periodSeconds": _PROBE_PERIOD},
    }
    return {
        "metadata": {"name": _NAME},
        "spec": {
            "nodeName": node,
            "runtimeClassName": _NAME,
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "containers": [container],
        },
    }
