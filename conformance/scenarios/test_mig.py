from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from conformance.faults import NodeReboot, RelabelledNode
from conformance.fixtures import NAMED_SETUPS, Capability, Installation, Stack, Timeline
from conformance.scenarios.rows import POLICY, REAL, Change, edit, made, row, stack

MIG, LAYOUT, STATE = NAMED_SETUPS["mig"], "nvidia.com/mig.config", "nvidia.com/mig.config.state"
GPU, OF_MIG = "nvidia.com/gpu", "nvidia.com/mig-{}".format
MIXED = edit(POLICY, {"mig": {"strategy": "mixed"}})
OWN_LAYOUTS = edit(POLICY, {"migManager": {"config": {"name": "own-layouts"}}})
mig = partial(stack, setup=MIG, requires=[Capability.MIG], fields=[("ClusterPolicy", "migManager")])


def laid_out(operator: Installation, layouts: ExitStack, name: str) -> None:
    """The manager pauses the plugin, and then reports success. The label returns when the stack is left."""
    node, timeline = Stack(operator), operator.timeline
    layouts.enter_context(RelabelledNode(operator, {LAYOUT: name}))
    timeline.eventually(node.has_label(STATE, "pending") & node.pauses("device-plugin"), timeline.deadlines.rollout)
    timeline.eventually(node.has_label(STATE, "success"), timeline.deadlines.rollout)
    node.settles()


@mig(
    "mig-layout",
    cases={
        "single": row(MIG, layouts={"all-1g.5gb": {GPU: 14}}, requires=REAL),
        "changed": row(MIG, layouts={"all-2g.10gb": {GPU: 6}, "all-3g.20gb": {GPU: 4}, "all-disabled": {GPU: 2}}),
        "mixed": row(
            MIG, MIXED, layouts={"all-balanced": {OF_MIG("1g.5gb"): 4, OF_MIG("2g.10gb"): 2, OF_MIG("3g.20gb"): 2}}
        ),
        "custom": row(
            MIG,
            MIXED,
            OWN_LAYOUTS,
            layouts={"second-gpu": {GPU: 1, OF_MIG("2g.10gb"): 2, OF_MIG("3g.20gb"): 1}},
            requires=REAL,
        ),
    },
)
def test_layout_is_offered(
    operator: Installation, timeline: Timeline, changes: Sequence[Change], layouts: Mapping[str, Mapping[str, int]]
) -> None:
    """The MIG manager MUST pause the operands and apply the layout that a node's label names. The node MUST then
    offer those devices under the strategy, and a pod MUST get one."""
    node = Stack(operator)
    with made(operator, changes), ExitStack() as labels:
        node.settles()
        for name, devices in layouts.items():
            laid_out(operator, labels, name)
            timeline.holds_now(node.offers(devices))
            node.runs_a_workload(resource=max(devices))


@mig(
    "mig-wrong-layout",
    cases={"unknown": row(MIG, name="no-such-layout"), "too-large": row(MIG, OWN_LAYOUTS, name="too-many")},
)
def test_wrong_layout_does_no_harm(
    operator: Installation, timeline: Timeline, changes: Sequence[Change], name: str
) -> None:
    """A layout that does not exist or does not fit MUST be reported as failed, and MUST leave the GPUs on offer."""
    node = Stack(operator)
    with made(operator, changes):
        node.settles()
        with RelabelledNode(operator, {LAYOUT: name}):
            timeline.eventually(node.has_label(STATE, "failed"), timeline.deadlines.rollout)
            timeline.eventually(node.offers({GPU: 2}) & operator.device_plugin.is_running, timeline.deadlines.rollout)
        node.settles()


@mig("mig-reboot", requires=[Capability.MIG, *REAL], shares=False)
def test_layout_returns_after_a_reboot(operator: Installation, timeline: Timeline) -> None:
    """A reboot destroys the MIG devices. They MUST be made and offered again."""
    node = Stack(operator)
    with ExitStack() as labels:
        laid_out(operator, labels, "all-3g.20gb")
        with NodeReboot(operator):
            timeline.eventually(node.has_label(STATE, "pending"), timeline.deadlines.install)
            node.settles()
            timeline.holds_now(node.offers({GPU: 4}))
            node.runs_a_workload()
