"""Faults that hit one node, given by its index."""

from collections.abc import Callable, Mapping

from conformance.clusters.capabilities import Capability
from conformance.clusters.gpu_node import control_machine
from conformance.errors import MissingCapability
from conformance.faults.fault import Fault
from conformance.faults.undo import Step, command_machine, remove_node_again, remove_taint, undo_edit
from conformance.kube.api import NODE, POD, Kind, Object
from conformance.kube.objects import is_ready, labels_of, node_of
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.nodes import remove_node
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_API_ENDPOINTS = Kind("EndpointSlice", "discovery.k8s.io/v1", "endpointslices")
_STALE_STATUSES = ("status-truth/*",)  # the kubelet reports nothing meanwhile


class _NodeFault(Fault):
    def __init__(self, operator: Installation, node: str, event: str, *steps: Step) -> None:
        super().__init__(operator.cluster, operator.timeline, f"{node} {event}", *steps)
        self.node = node

    def _stored(self) -> Object:
        return self.cluster.api.get(NODE, "", self.node)

    def _node(self, expected: str, holds: Callable[[Object], bool]) -> Check:
        def look(state: State) -> Finding:
            node = state.find(NODE, "", self.node)
            return Finding(bool(node and holds(node)), "not yet" if node else "there is no such node")

        return Check(f"{self.node} {expected}", look)

    def _prints(self, expected: str, command: str, holds: Callable[[str], bool]) -> Check:
        source = Source(f"{command} on {self.node}", lambda _: control_machine(self.cluster, self.node, command))
        return Check(expected, lambda state: Finding(holds(state.observations[source.name]), "not yet"), (source,))


class KubeletRestart(_NodeFault, operation="restart-kubelet"):
    """Restarts a node's kubelet."""

    needs = (Capability.NODE_SHELL,)

    def __init__(self, operator: Installation, node: int = 0) -> None:
        super().__init__(operator, _named(operator, node), "has its kubelet restarted")

    def apply(self) -> Check:
        before = control_machine(self.cluster, self.node, "kubelet-id")
        control_machine(self.cluster, self.node, "restart-kubelet")
        return self._prints("another kubelet runs", "kubelet-id", lambda now: now not in ("", before))


class NodeReboot(_NodeFault, operation="reboot-node"):
    """Reboots a node: its containers die, /run is emptied, the module is unloaded, and it gets a new boot id."""

    needs = (Capability.MOCK_NODES,)
    suspends = (*_STALE_STATUSES, "upgrade-limits/unloaded-in-use")

    def __init__(self, operator: Installation, node: int = 0) -> None:
        name = _named(operator, node)
        super().__init__(operator, name, "reboots", command_machine(name, "power-on"))

    def apply(self) -> Check:
        before = self._stored()["status"]["nodeInfo"]["bootID"]
        for command in ("power-off", "power-on"):
            control_machine(self.cluster, self.node, command)
        return self._node("is back", lambda node: node["status"]["nodeInfo"]["bootID"] != before and is_ready(node))


class NodeCutOff(_NodeFault, operation="cut-off-node"):
    """Drops a node's packets. Kubernetes takes most of a minute to notice."""

    needs = (Capability.NODE_SHELL,)
    suspends = _STALE_STATUSES

    def __init__(self, operator: Installation, node: int = 0) -> None:
        name = _worker(operator, node)
        super().__init__(operator, name, "is cut off", command_machine(name, "reconnect"))

    def apply(self) -> Check:
        control_machine(self.cluster, self.node, "cut-off")
        return self.is_in_force

    @property
    def is_in_force(self) -> Check:
        api = self.cluster.api.get(_API_ENDPOINTS, "default", "kubernetes")
        attempt = f"reaches {api['endpoints'][0]['addresses'][0]} {api['ports'][0]['port']}"
        return self._prints(f"{self.node} cannot reach the API", attempt, lambda answer: answer == "no")

    @property
    def is_noticed(self) -> Check:
        return self._node("is not ready", lambda node: not is_ready(node))


class TaintedNode(_NodeFault, operation="taint-node"):
    """Adds a taint to a node."""

    def __init__(
        self, operator: Installation, key: str = "maintenance", effect: str = "NoSchedule", node: int = 0
    ) -> None:
        name, self._taint = _named(operator, node), {"key": key, "effect": effect}
        super().__init__(operator, name, f"has the taint {key}:{effect}", remove_taint(name, self._taint))

    def apply(self) -> Check:
        if self._taint not in (taints := self._stored()["spec"].get("taints", [])):
            self.cluster.api.patch(NODE, "", self.node, {"spec": {"taints": [*taints, self._taint]}})
        return self._node("has the taint", lambda node: self._taint in node["spec"].get("taints", []))


class RelabelledNode(_NodeFault, operation="relabel-node"):
    """Sets labels of a node, or with null removes them."""

    def __init__(self, operator: Installation, labels: Mapping[str, str | None], node: int = 0) -> None:
        """None removes a label."""
        name, self._labels = _named(operator, node), dict(labels)
        restore = undo_edit(NODE, "", name, {"metadata": {"labels": self._labels}})
        super().__init__(operator, name, f"has other labels: {', '.join(labels)}", restore)

    def apply(self) -> Check:
        changed = self.cluster.api.patch(NODE, "", self.node, {"metadata": {"labels": self._labels}})
        self.timeline.written(NODE, changed)
        is_stored = all(labels_of(changed).get(key) == value for key, value in self._labels.items())
        return Check(f"{self.node} got the labels", lambda _: Finding(is_stored, "the API dropped some"))


class RemovedNode(_NodeFault, operation="remove-node"):
    """Switches a node off and deletes it. Afterwards it joins again, as a new node would."""

    needs = (Capability.MOCK_NODES,)
    suspends = NodeReboot.suspends

    def __init__(self, operator: Installation, node: int = 0) -> None:
        name = _worker(operator, node)
        super().__init__(operator, name, "is removed", command_machine(name, "power-on"))

    def apply(self) -> Check:
        remove_node(self.cluster, self.node)
        return ~self._node("exists", lambda _: True)

    def revert(self) -> None:
        super().revert()
        self.timeline.given(self._node("is back", is_ready), self.timeline.deadlines.rollout)


class AddedNode(_NodeFault, operation="add-node"):
    """Lets the first spare node join."""

    needs = (Capability.MOCK_NODES,)
    suspends = NodeReboot.suspends

    def __init__(self, operator: Installation) -> None:
        if not operator.cluster.spare_nodes:
            raise ValueError("there is no node to add; give the setup spare_nodes=1")
        name = operator.cluster.spare_nodes[0]
        super().__init__(operator, name, "joins", remove_node_again(name))

    def apply(self) -> Check:
        control_machine(self.cluster, self.node, "power-on")
        return self._node("is ready", is_ready)


def _named(operator: Installation, node: int) -> str:
    nodes = operator.cluster.nodes
    if node not in range(len(nodes)):
        raise ValueError(f"there is no node {node!r}; give an index from 0 to {len(nodes) - 1}")
    return nodes[node]


def _worker(operator: Installation, node: int) -> str:
    name, pods = _named(operator, node), operator.timeline.state.all(POD, "kube-system")
    if any(node_of(pod) == name and labels_of(pod).get("component") == "kube-apiserver" for pod in pods):
        raise MissingCapability(f"{name} holds the control plane; add --nodes 2.")
    return name
