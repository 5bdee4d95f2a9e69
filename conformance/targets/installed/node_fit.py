"""Makes the mock nodes what the chart's values say that they are."""

import json
from collections.abc import Sequence
from typing import Any

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel, install_driver
from conformance.clusters.pool_members import pool_of
from conformance.gpus.machines import CONTAINER
from conformance.kube.api import NODE, Object
from conformance.kube.objects import labels_of
from conformance.targets.setups import Feature, Setup
from conformance.targets.site_values import by_path
from conformance.targets.target import DRIVER_ROOT

_USUAL_FOLDERS = {"hostPaths.rootFS": "/", "hostPaths.kubeletRootDir": "/var/lib/kubelet"}
_SELECTORS = ("operator", "driver", "nvidiaDriverCRD", "kubeletPlugin", "controller")


def fit_nodes(cluster: Cluster, setup: Setup, values: dict[str, Any], objects: Sequence[Object]) -> None:
    final, nodes = by_path(values), [*cluster.nodes, *cluster.spare_nodes]
    own_drivers = {node: pool_of(cluster, node).host_driver for node in nodes}
    if not any(own_drivers.values()):
        own_drivers = dict.fromkeys(nodes, _driver_prefix(setup, final))
    paths, labels = _paths(final), _demanded_labels(values, objects)
    for node in nodes:
        if paths:
            control_kernel(cluster, node, "add-paths", json.dumps(paths))
        if own_drivers[node]:
            install_driver(cluster, node, own_drivers[node])
        if labels and not setup.pools:  # pools say themselves which nodes are meant
            present = labels_of(cluster.api.get(NODE, "", node))
            cluster.api.patch(NODE, "", node, {"metadata": {"labels": labels | present}})


def _driver_prefix(setup: Setup, final: dict[str, Any]) -> str:
    if not setup.has_operator:
        return f"{DRIVER_ROOT}/usr"
    workload = final.get("sandboxWorkloads.enabled") and final.get("sandboxWorkloads.defaultWorkload")
    if final.get("driver.enabled") or (workload or CONTAINER) != CONTAINER:
        return ""
    folder = str(final.get("hostPaths.driverInstallDir") or DRIVER_ROOT).rstrip("/")
    return "/usr" if folder in (DRIVER_ROOT, "") else folder


def _paths(final: dict[str, Any]) -> dict[str, str]:
    """Each with what it links to, or with nothing for a file."""
    paths = {str(final[path]).rstrip("/"): usual for path, usual in _USUAL_FOLDERS.items() if final.get(path)}
    variables = [entry for entry in final.get("toolkit.env") or () if isinstance(entry, dict)]
    paths |= {str(entry.get("value")): "" for entry in variables if str(entry.get("name")).endswith("_SOCKET")}
    return {path: target for path, target in paths.items() if path.startswith("/") and path != target}


def _demanded_labels(values: dict[str, Any], objects: Sequence[Object]) -> dict[str, str]:
    """By the selectors of the site's workloads, and of its first NVIDIADriver."""
    blocks = values | {"nvidiaDriverCRD": (values.get("driver") or {}).get("nvidiaDriverCRD")}
    drivers = [found.get("spec") for found in objects if found["kind"] == Feature.NVIDIA_DRIVER.kind.name]
    labels: dict[str, str] = {}
    for block in filter(None, [*map(blocks.get, _SELECTORS), *drivers[:1]]):
        affinity = (block.get("affinity") or {}).get("nodeAffinity") or {}
        terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms") or []
        for term in (term for first in terms[:1] for term in first.get("matchExpressions") or ()):
            if term.get("operator") in ("In", "Exists"):
                labels[term["key"]] = str((term.get("values") or [""])[0])
        labels |= {key: str(value) for key, value in (block.get("nodeSelector") or {}).items()}
    return {key: value for key, value in labels.items() if key != "kubernetes.io/os"}
