"""A label that does not keep still."""

from conformance.faults.fault import Fault
from conformance.faults.undo import undo_edit
from conformance.kube.api import NODE
from conformance.kube.objects import labels_of
from conformance.targets.installed.installation import Installation
from conformance.timeline.checks import Check, Finding


class FlappingNodeLabel(Fault, operation="flap-node-label"):
    """Takes a label off a node and puts it back, several times in quick succession."""

    def __init__(self, operator: Installation, label: str, times: int = 3, node: int = 0) -> None:
        if node not in range(len(operator.cluster.nodes)) or times not in range(1, 101):
            raise ValueError("node must be the index of a node, and times from 1 to 100; correct that")
        self._node, self._label, self._times = operator.cluster.nodes[node], label, times
        if label not in labels_of(operator.cluster.api.get(NODE, "", self._node)):
            raise ValueError(f"{self._node} has no label {label}; name one that it has")
        restore = undo_edit(NODE, "", self._node, {"metadata": {"labels": {label: None}}})
        super().__init__(operator.cluster, operator.timeline, f"the label {label} of {self._node} flaps", restore)

    def apply(self) -> Check:
        api = self.cluster.api
        node = api.get(NODE, "", self._node)
        for value in [None, labels_of(node)[self._label]] * self._times:
            node = api.patch(NODE, "", self._node, {"metadata": {"labels": {self._label: value}}})
        self.timeline.written(NODE, node)
        self.revert()  # nothing is left to undo, and other edits of the node must not take it for one in force
        return Check("the label is back", lambda _: Finding(self._label in labels_of(node), "it is missing"))
