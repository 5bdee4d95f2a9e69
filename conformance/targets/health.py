"""The health of an installation that the suite did not make, whose nodes may all differ."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from conformance.clusters.api import DAEMON_SET, POD, RESOURCE_SLICE, ApiError, Object
from conformance.errors import Inconclusive
from conformance.targets.nodes import gpu_nodes
from conformance.targets.operand import Operand
from conformance.targets.pod_status import labels_of, name_of, node_of
from conformance.targets.rollouts import (
    ALL_PODS_ARE_READY,
    ALL_RESOURCES_ARE_READY,
    DEPLOYMENTS_ARE_CURRENT,
    first_problem,
)
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_GPU_SERIES = re.compile(r'^DCGM_FI_\w+\{.*?UUID="([^"]+)"(?:.*?GPU_I_ID="(\d+)")?', re.MULTILINE)
_SCRAPES_AT_ONCE = 8


def offered_gpus(node: Object, state: State) -> int:
    """Whole, shared or MIG, through the device plugin or DRA."""
    counts = [count for name, count in node["status"].get("allocatable", {}).items() if name.startswith("nvidia.com/")]
    slices = [each["spec"] for each in state.all(RESOURCE_SLICE) if each["spec"].get("nodeName") == name_of(node)]
    devices = [each for spec in slices if spec["driver"] == "gpu.nvidia.com" for each in spec.get("devices") or []]
    return sum(int(count.replace("k", "000")) for count in counts) or len(devices)


def served_nodes(state: State) -> list[Object]:
    return [node for node in gpu_nodes(state) if labels_of(node).get("nvidia.com/gpu.deploy.operands") != "false"]


def _gpu_count(node: Object, state: State) -> int:
    """Feature discovery's count is independent of what is offered."""
    count = labels_of(node).get("nvidia.com/gpu.count", "")
    return int(count) if count.isdecimal() else offered_gpus(node, state)


def _emptiness(state: State) -> Iterator[str]:
    if not served_nodes(state):
        yield "no node has GPUs"
    if not any(each["status"].get("numberReady") for each in state.ours(DAEMON_SET)):
        yield "no DaemonSet has a ready pod"
    for node in served_nodes(state):
        if (offered := offered_gpus(node, state)) < max(1, _gpu_count(node, state)):
            yield f"{name_of(node)} offers {offered} GPUs"


IS_HEALTHY = (
    ALL_RESOURCES_ARE_READY
    & ALL_PODS_ARE_READY
    & DEPLOYMENTS_ARE_CURRENT
    & Check("", lambda state: first_problem(_emptiness(state), "every GPU is offered"))
).named("all resources and pods are ready, and every GPU node offers its GPUs")


def exports_every_gpu(exporter: Operand) -> Check:
    def scrape(pod: Object) -> int | str:
        ports = [each["containerPort"] for each in pod["spec"]["containers"][0].get("ports", [])]
        path = POD.path(exporter.cluster.namespace, f"{name_of(pod)}:{[*ports, 9400][0]}") + "/proxy/metrics"
        try:
            return len(set(_GPU_SERIES.findall(exporter.cluster.api.text(path))))
        except ApiError as error:
            if error.status in (0, 401, 403):  # that says nothing about the exporter
                raise Inconclusive(f"the exporter cannot be read: {error}") from error
            return str(error)

    def read(state: State) -> dict[str, int | str]:
        with ThreadPoolExecutor(_SCRAPES_AT_ONCE) as threads:
            return dict(zip(map(node_of, exporter.pods(state)), threads.map(scrape, exporter.pods(state)), strict=True))

    source = Source("the exported GPUs", read)

    def problems(state: State) -> Iterator[str]:
        for node in served_nodes(state):
            found, wanted = state.observations[source.name].get(name_of(node), "no exporter"), _gpu_count(node, state)
            if not isinstance(found, int) or found < max(1, wanted):
                yield f"{name_of(node)} has {wanted} GPUs, and series for: {found}"

    def look(state: State) -> Finding:
        return first_problem(problems(state), "it has") if served_nodes(state) else Finding(False, "no node has GPUs")

    return Check("the exporter has DCGM_FI_* series for every GPU", look, (source,))
