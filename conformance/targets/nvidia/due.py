"""Whether the nodes of the suite's own cluster have the operands, devices and labels that they are due."""

from collections import defaultdict
from collections.abc import Iterator

from conformance.clusters.cluster import Cluster
from conformance.kube.api import POD, Object
from conformance.kube.objects import has_ended, labels_of, name_of, node_of
from conformance.targets.installed.rollouts import first_problem
from conformance.targets.nvidia.expectations import NodeExpectation
from conformance.targets.nvidia.nodes import gpu_nodes
from conformance.targets.nvidia.operand_table import OPERAND_TABLE
from conformance.timeline.checks import Check
from conformance.timeline.state import State


def allocatable_devices(node: Object) -> dict[str, int]:
    quantities = (node.get("status", {}).get("allocatable") or {}).items()
    counts = {name: int(text.replace("k", "000")) for name, text in quantities if name.startswith("nvidia.com/")}
    return {name: count for name, count in counts.items() if count}


def spelled(devices: dict[str, int]) -> str:
    return " and ".join(f"{count} {name}" for name, count in sorted(devices.items())) or "nothing"


def devices_are_offered(cluster: Cluster) -> Check:
    """It never holds without a GPU node."""

    def problems(state: State) -> Iterator[str]:
        for node in gpu_nodes(state) or [{}]:
            if not node:
                yield "no node has GPUs"
            elif (due := NodeExpectation(cluster, state, node).offer) not in (
                None,
                offered := allocatable_devices(node),
            ):
                yield f"{name_of(node)} offers {spelled(offered)}, and is due {spelled(due or {})}"

    return Check("every GPU is offered", lambda state: first_problem(problems(state), "every GPU is offered"))


def operands_are_placed(cluster: Cluster) -> Check:
    """Each has one pod on the nodes that it is for, and none elsewhere. They also publish their labels."""

    def problems(state: State) -> Iterator[str]:
        pods = defaultdict(list)
        for pod in (pod for pod in state.ours(POD) if not has_ended(pod)):
            pods[node_of(pod)].append(labels_of(pod).items())
        for node in gpu_nodes(state):
            due, labels = NodeExpectation(cluster, state, node), labels_of(node)
            for name, row in OPERAND_TABLE.items():
                count = sum(row.labels.items() <= own for own in pods[due.name])
                if due.has_operand(name) not in (None, count):
                    yield f"{row.title} has {count} pods on {due.name}, which is for {due.workload}"
            for key, value in due.labels.items():
                if labels.get(key) != value:
                    yield f"{due.name} has {key}={labels.get(key, 'nothing')}, and is due {value}"

    return Check(
        "each node has its operands and their labels", lambda state: first_problem(problems(state), "each has")
    )
