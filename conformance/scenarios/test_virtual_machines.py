from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from conformance.faults import RelabelledNode
from conformance.fixtures import NAMED_SETUPS, Installation, NodePool, Stack, Timeline
from conformance.scenarios.rows import REAL, stack

PASSTHROUGH, VGPU, KATA = (NAMED_SETUPS[name] for name in ("passthrough", "vgpu", "kata"))
WORKLOAD = "nvidia.com/gpu.workload.config"
CONTAINER, WHOLE, VIRTUAL = "container", "vm-passthrough", "vm-vgpu"
MIXED = replace(VGPU, pools=tuple(NodePool(labels=(f"{WORKLOAD}={name}",)) for name in (CONTAINER, WHOLE, VIRTUAL)))
sandbox = partial(stack, fields=[("ClusterPolicy", "sandboxWorkloads")])


@sandbox(
    "passthrough-install",
    cases={
        "kubevirt": {"setup": PASSTHROUGH},
        "kata": {"setup": KATA, "fields": [("ClusterPolicy", "sandboxWorkloads", "mode")], "requires": REAL},
    },
    judges_install=True,
)
def test_passthrough_is_offered(operator: Installation) -> None:
    """A node for passthrough MUST get the sandbox operands and no others, and MUST offer each GPU."""
    with operator.coming_up():
        Stack(operator).settles()
        Stack(operator).runs_a_workload()


@sandbox("passthrough-confidential", setup=KATA, fields=[("ClusterPolicy", "sandboxWorkloads", "mode")], requires=REAL)
def test_confidential_mode_follows_the_label(operator: Installation, timeline: Timeline) -> None:
    """The confidential computing mode MUST be the default one until a label names another, and the GPUs MUST return."""
    node, state = Stack(operator), "nvidia.com/cc.mode.state"
    timeline.eventually(node.has_label(state, "on"), timeline.deadlines.rollout)
    with RelabelledNode(operator, {"nvidia.com/cc.mode": "off"}):
        timeline.eventually(node.pauses("vfio-manager"), timeline.deadlines.rollout)
        timeline.eventually(node.has_label(state, "off"), timeline.deadlines.rollout)
        node.settles()


@sandbox("vgpu-install", setup=VGPU, judges_install=True, requires=REAL)
def test_vgpus_are_offered(operator: Installation) -> None:
    """A node for vGPUs MUST get the vGPU manager, and MUST offer the devices of the default configuration."""
    with operator.coming_up():
        Stack(operator).settles()
        Stack(operator).runs_a_workload()


@sandbox("vgpu-layout", setup=VGPU, shares=False)
def test_vgpu_layout_follows_the_label(operator: Installation, timeline: Timeline) -> None:
    """A node's label MUST replace its vGPUs with those of another configuration."""
    node = Stack(operator)
    with RelabelledNode(operator, {"nvidia.com/vgpu.config": "A100X-4C"}):
        timeline.eventually(node.offers({"nvidia.com/GRID_A100X-4C": 20}), timeline.deadlines.rollout)
        node.settles()


@sandbox(
    "passthrough-vgpu-switch",
    setup=VGPU,
    cases={
        "through-passthrough": {"workloads": [WHOLE, CONTAINER, VIRTUAL], "requires": REAL},
        "through-containers": {"workloads": [CONTAINER, WHOLE, VIRTUAL], "requires": REAL},
        "invalid-label": {"workloads": [CONTAINER, "no-such-workload"]},
    },
)
def test_node_moves_between_workloads(operator: Installation, workloads: Sequence[str]) -> None:
    """A node MUST follow its label from each kind of workload to each other. An unknown one means the default."""
    with ExitStack() as labels:
        for workload in workloads:
            labels.enter_context(RelabelledNode(operator, {WORKLOAD: workload}))
            Stack(operator).settles()


@sandbox("passthrough-vgpu-mixed", setup=MIXED, judges_install=True)
def test_mixed_cluster_holds(operator: Installation, timeline: Timeline) -> None:
    """Nodes for containers, passthrough and vGPUs MUST each get their own, and one that changes MUST spare the rest."""
    nodes = Stack(operator)
    with operator.coming_up():
        nodes.settles()
    with operator.workload(node=0) as workload:
        timeline.eventually(workload.sees_its_gpus, timeline.deadlines.rollout)
        spared = workload.is_running & operator.driver.operand.keeps_running() & operator.device_plugin.keeps_running()
        with timeline.throughout(spared), RelabelledNode(operator, {WORKLOAD: WHOLE}, node=2):
            nodes.settles()
