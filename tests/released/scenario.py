"""The two examples of docs/writing-scenarios.md, and a scenario that uses the second."""

from conformance.clusters.api import NODE
from conformance.faults import DeletedPod, Fault
from conformance.faults.undo import patch_object
from conformance.fixtures import scenario
from conformance.timeline.checks import Check, Finding


@scenario("exporter-returns")
def test_exporter_returns(operator, timeline):
    """A deleted exporter MUST return and export every GPU, without disturbing the driver."""
    with timeline.throughout(operator.driver.operand.keeps_running()), DeletedPod(operator.exporter):
        timeline.eventually(operator.exporter.exports_all_gpus, timeline.deadlines.rollout)


class Cordon(Fault):
    def __init__(self, operator):
        self.node = operator.cluster.nodes[0]
        undo = patch_object(NODE, "", self.node, {"spec": {"unschedulable": None}})
        super().__init__(operator.cluster, operator.timeline, f"{self.node} is cordoned", undo)

    def apply(self):
        self.cluster.api.patch(NODE, "", self.node, {"spec": {"unschedulable": True}})

        def look(state):
            return Finding("unschedulable" in state.find(NODE, "", self.node)["spec"], "it is not")

        return Check("the node is cordoned", look)


@scenario("cordon")
def test_cordon(operator, timeline):
    """A cordon MUST NOT disturb the driver."""
    undisturbed = operator.driver.operand.keeps_running()
    with Cordon(operator):
        timeline.consistently(undisturbed, 1)
