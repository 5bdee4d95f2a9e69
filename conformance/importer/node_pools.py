"""From a report's nodes to the pools of a plan."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from conformance.clusters.cluster import MAX_NODES
from conformance.clusters.gpu_profile import MAX_GPUS, GpuProfile, built_in_profiles
from conformance.clusters.pools import FEATURE, NodePool
from conformance.config.pool_keys import POOL_KEYS
from conformance.errors import UsageError
from conformance.gpus import mig
from conformance.gpus.gpu import Unworkable
from conformance.gpus.machines import VGPU_LABEL
from conformance.importer.chart_values import Release
from conformance.importer.fields import field
from conformance.importer.reports import Report
from conformance.importer.sieve import Sieve
from conformance.kube.api import Object
from conformance.kube.objects import labels_of, name_of
from conformance.kube.placement import DEPLOY, exclusion
from conformance.targets.named_setups import RHCOS_BUILD
from conformance.targets.nvidia.nodes import KERNEL_VERSION, OS_VERSION, has_gpus
from conformance.targets.nvidia.offers import GPU, Count, has_gpu_capacity, offer_to_containers, offer_to_machines
from conformance.targets.schemas import given_fields

SYSTEM, _BUILD = f"{FEATURE}system-os_release.ID", f"{FEATURE}system-os_release.OSTREE_VERSION"
_KEYS = {"system": SYSTEM, "version": OS_VERSION, "kernel": KERNEL_VERSION}
_USUAL_TOLERATIONS = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
_OF_AN_ADMINISTRATOR = re.compile(
    r"nvidia\.com/((mig|vgpu|device-plugin|gpu\.workload)\.config|cc\.mode|gpu-driver-upgrade\.skip)"
    rf"|{re.escape(DEPLOY)}.+=false"
    rf"|{re.escape(FEATURE)}(pci-(\w+_)?(10de|15b3)\w*\.present|system-os_release\.(OSTREE|RHEL)_VERSION)"
)
_OF_SOFTWARE = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|nvidia\.com|openshift\.io)/.*")
_OF_EVERY_NODE = re.compile(r"(beta\.)?kubernetes\.io/(os|arch)|nvidia\.com/gpu\.present")
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler")


def is_gpu_node(node: Object) -> bool:
    return has_gpus(node) or has_gpu_capacity(node)


def gpu_profile_of(report: Report) -> str:
    """The built-in one that is most like the commonest model."""
    named = [labels for labels in map(labels_of, report.all("Node")) if f"{GPU}.product" in labels]
    chosen = []
    for labels in named:
        words = re.split(r"[-_]", labels[f"{GPU}.product"].lower())
        similar = "t4" if labels.get("nvidia.com/mig.capable") == "false" else "a100"
        chosen.append(next((name for name in built_in_profiles() if name in words), similar))
    profile = max(chosen, key=chosen.count, default="")
    model = GpuProfile.load(profile).gpus(1)[0].name.replace(" ", "-") if profile else ""
    for product in (labels[f"{GPU}.product"] for labels in named):
        if not product.startswith(model):
            report.note(f"The GPU {product} is mocked as {model}.")
    return profile


class Pools:
    def __init__(self, report: Report, sieve: Sieve, release: Release, profile: str) -> None:
        self._report, self._sieve, self._values, self._profile = report, sieve, release.values, profile or "a100"
        specs = [release.values, *(found.get("spec", {}) for found in release.objects)]
        self._selected = {key for spec in specs for key in _selected_keys(spec)}

    def of(self, nodes: list[Object], has_other_nodes: bool) -> list[Object]:
        # In the order of their numbers, so that those of the suite's own clusters get their names again.
        nodes = sorted(nodes, key=lambda node: (int("0" + re.split(r"\D", name_of(node))[-1][-9:]), name_of(node)))
        pools = [self._pool(node) for node in nodes]
        if has_other_nodes or all(any("Prefer" not in taint for taint in pool.get("taints", ())) for pool in pools):
            pools.append({"gpus": 0})
            self._report.note("A node without GPUs is added, for the operator's pod.")
        counts = Counter(map(json.dumps, pools))
        if len(counts) > MAX_NODES:
            self._report.note("The nodes' own labels are left out, except for those that a selector names.")
            counts = Counter(json.dumps(self._without_own_labels(pool)) for pool in pools)
        if counts.total() > MAX_NODES:
            ranked = sorted(counts, key=lambda pool: (json.loads(pool).get("gpus") == 0, -counts[pool]))
            if len(ranked) > MAX_NODES:  # the last may be the only room for the operator
                ranked = [*ranked[: MAX_NODES - 1], ranked[-1]]
            most = 2 if 2 * len(ranked) <= MAX_NODES else 1
            counts = Counter({pool: min(counts[pool], most) for pool in ranked})
            self._report.note(f"{len(pools)} nodes are cut down to {counts.total()}, in {len(counts)} pools.")
        return [{"count": count} | json.loads(pool) for pool, count in counts.items()]

    def _pool(self, node: Object) -> Object:
        labels = labels_of(node)
        pool: Object = {"gpus": self._gpus(node)} | {key: labels.get(label) for key, label in _KEYS.items()}
        if pool["gpus"] != 0:
            if not pool["system"]:
                self._report.note(f"A node's system is unknown, so it is {NodePool.system} {NodePool.version}.")
            runtime = str(field(node, "status.nodeInfo.containerRuntimeVersion") or "").partition(":")[0]
            pool["runtime"] = None if runtime in ("", NodePool.runtime) else runtime
            pool["architecture"] = None if (chip := labels.get("kubernetes.io/arch")) == "amd64" else chip
            if labels.get(f"{DEPLOY}driver") == "pre-installed" and field(self._values, "driver.enabled") is not False:
                pool["host-driver"] = "/usr"
        pool = {key: value for key, value in pool.items() if value is not None and self._fits(key, key, value)}
        own = {"labels": dict(self._labels(labels, pool)), "taints": list(self._taints(node))}
        return pool | {key: value for key, value in own.items() if value}

    def _gpus(self, node: Object) -> int | None:
        if not is_gpu_node(node):
            return 0
        may_share = bool(field(self._values, "devicePlugin.config.name"))
        count = offer_to_containers(node, may_share).gpus
        if count == Count():
            count = offer_to_machines(node, False, labels_of(node).get(VGPU_LABEL) is not None).gpus
        if count.least != count.most or count.least > MAX_GPUS:
            taken = min(count.least, MAX_GPUS) or "as many as the GPU profile"
            self._report.note(f"A node's number of GPUs is unclear, so it has {taken}.")
        return min(count.least, MAX_GPUS) or None

    def _labels(self, labels: dict[str, str], pool: Object) -> Iterator[tuple[str, str]]:
        given = NodePool(**{key: pool[key] for key in ("gpus", *_KEYS) if key in pool}).node_labels
        for key, value in sorted(labels.items()):
            if key in given or _OF_EVERY_NODE.fullmatch(key) or (key, value) == (mig.LABEL, "all-disabled"):
                continue
            if key == _BUILD and value != RHCOS_BUILD:
                self._report.note(f"The build of RHCOS is {RHCOS_BUILD}, for which there is a Driver Toolkit.")
                value = RHCOS_BUILD
            if (self._matters(key, value) or not _OF_SOFTWARE.fullmatch(key)) and self._fits("labels", key, value):
                if self._has_layout(key, value, pool):
                    yield key, value
                else:
                    self._report.note(f"The label {key}={value} is left out: the mock GPUs have no such layout.")

    def _matters(self, key: str, value: str) -> bool:
        return key in self._selected or any(map(_OF_AN_ADMINISTRATOR.fullmatch, (key, f"{key}={value}")))

    def _without_own_labels(self, pool: Object) -> Object:
        labels = {key: value for key, value in pool.get("labels", {}).items() if self._matters(key, value)}
        return {key: value for key, value in (pool | {"labels": labels}).items() if value != {}}

    def _has_layout(self, key: str, name: str, pool: Object) -> bool:
        block = {mig.LABEL: "migManager", VGPU_LABEL: "vgpuDeviceManager"}.get(key)
        if not (block and str(field(self._values, f"{block}.config.name") or "default-").startswith("default-")):
            return True
        if key == VGPU_LABEL:
            return name == "default" or name.lower().startswith(self._profile)
        gpus = GpuProfile.load(self._profile).gpus(pool.get("gpus") or 1)
        with suppress(Unworkable):
            return bool(mig.laid_out(gpus, mig.generated_config(gpus), name))
        return False

    def _taints(self, node: Object) -> Iterator[str]:
        tolerations = field(self._values, "daemonsets.tolerations")
        pod = {"tolerations": _USUAL_TOLERATIONS if tolerations is None else tolerations}
        operand = {"metadata": {"name": "operand"}, "spec": {"template": {"spec": pod}}}
        for taint in field(node, "spec.taints") or ():
            key, value = taint["key"], str(taint.get("value", ""))
            text = f"{key}{'=' * bool(value)}{value}:{taint['effect']}"
            if key.startswith(_PASSING_TAINTS):
                self._report.note(f"The taint {key} is left out, since it is of a node's state.")
            elif is_gpu_node(node) and exclusion(operand, node | {"spec": {"taints": [taint]}}, has_pod=False):
                self._report.note(f"The taint {key} is left out, since the operands do not tolerate it.")
            elif self._fits("taints", key, value, text):
                yield text

    def _fits(self, of_pool: str, key: str, value: Any, written: str = "") -> bool:
        try:
            POOL_KEYS[of_pool]({key: value} if of_pool == "labels" else written or value)
        except UsageError:
            self._report.note(f"A node's {key} is left out, since a pool cannot have its value.")
            return False
        if not (passes := self._sieve.passes_pair(key, str(value))):
            self._report.note(f"A node's {key} is left out, since it may hold a credential.")
        return passes


def _selected_keys(spec: Object) -> Iterator[str]:
    for path, value in given_fields(spec):
        if path[-2:-1] == ("nodeSelector",):
            yield path[-1]
        elif "nodeAffinity" in path:
            yield from re.findall(r'"key": "([^"]+)"', json.dumps(value))
