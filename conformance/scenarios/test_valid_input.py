from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from conformance.faults import (
    AddedNode,
    DeletedPod,
    ExtraDriver,
    NodeReboot,
    RelabelledNode,
    RemovedNode,
    SlowDriver,
    SpecEdit,
)
from conformance.fixtures import (
    CLUSTER_POLICY,
    DRA,
    DRA_CHART,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    Feature,
    Inputs,
    Installation,
    NodePool,
    Timeline,
    await_reaction,
    converges,
    image_values,
)
from conformance.scenarios.rows import (
    CLUSTER,
    DRA_BUG,
    DRIVER,
    OPERATOR_BUG,
    POLICY,
    REAL,
    Change,
    Object,
    deleted,
    edit,
    fault,
    general,
    made,
    row,
    switched,
)

NO_DOMAINS = {"draDriver": switched(False, "computeDomains")}
NODE_FEATURE_API = {"gfd": {"env": [{"name": "USE_NODE_FEATURE_API", "value": "true"}]}}
STATUS_EXPORTER = {"nodeStatusExporter": {"enabled": True, **image_values("validator")}}
TWO_NODES = replace(NVIDIA_DRIVER, nodes=2, lean=True)


def blocks(feature: Feature, changed: Callable[..., Object]) -> Change:
    def make(operator: Installation) -> SpecEdit:
        resource = operator.resource(feature.kind.name)
        change = changed(Inputs(operator), resource)
        return SpecEdit(resource, change, f"{feature.kind.name} has other {', '.join(change)}")

    return Change(make)


INNER_ABSENT, ALL_ABSENT = partial(Inputs.absent_blocks, innermost=True), Inputs.absent_blocks
EDITS = {
    "toolkit-off": row(CLUSTER_POLICY, edit(POLICY, switched(False, "toolkit")), requires=REAL),
    "hostengine-off": row(CLUSTER_POLICY, edit(POLICY, switched(False, "dcgm")), requires=REAL),
    "exporter-off": row(CLUSTER_POLICY, edit(POLICY, switched(False, "dcgmExporter"))),
    "discovery-and-mig-off": row(CLUSTER_POLICY, edit(POLICY, switched(False, "gfd", "migManager"))),
    "status-exporter-on": row(CLUSTER_POLICY, edit(POLICY, STATUS_EXPORTER), requires=REAL),
    "node-feature-api": row(CLUSTER_POLICY, edit(POLICY, NODE_FEATURE_API), upstream=OPERATOR_BUG(1775), requires=REAL),
    "policy-inner-blocks-absent": row(CLUSTER_POLICY, blocks(POLICY, INNER_ABSENT), upstream=OPERATOR_BUG(2417)),
    "policy-blocks-absent": row(CLUSTER_POLICY, blocks(POLICY, ALL_ABSENT)),
    "policy-blocks-empty": row(CLUSTER_POLICY, blocks(POLICY, Inputs.empty_blocks)),
    "driver-inner-blocks-absent": row(NVIDIA_DRIVER, blocks(DRIVER, INNER_ABSENT)),
    "driver-blocks-empty": row(NVIDIA_DRIVER, blocks(DRIVER, Inputs.empty_blocks)),
    "cluster-blocks-absent": row(GPU_CLUSTER, blocks(CLUSTER, ALL_ABSENT)),
    "cluster-blocks-empty": row(GPU_CLUSTER, blocks(CLUSTER, Inputs.empty_blocks)),
    "cluster-hostengine-on": row(GPU_CLUSTER, edit(CLUSTER, switched(True, "dcgm")), requires=REAL),
    "cluster-exporter-and-domains-off": row(GPU_CLUSTER, edit(CLUSTER, switched(False, "dcgmExporter") | NO_DOMAINS)),
}


@general("valid-edit", cases=EDITS)
def test_valid_edit_converges(operator: Installation, changes: Sequence[Change]) -> None:
    """With any operand on or off, and with optional blocks absent or empty, the target MUST get ready."""
    with made(operator, changes):
        converges(operator)


INSTALLS = {
    "server-side-apply": {"setup": replace(NVIDIA_DRIVER, variant="server-side-apply"), "gpus": True},
    "host-driver": {"setup": replace(CLUSTER_POLICY, host_driver=True), "gpus": True, "requires": REAL},
    "device-plugin-off": {
        "setup": CLUSTER_POLICY.with_values(switched(False, "devicePlugin")),
        "gpus": False,
        "requires": REAL,
    },
    "tolerated-taint": {"setup": replace(NVIDIA_DRIVER, taint="nvidia.com/gpu"), "gpus": True},
    "untolerated-taint": {
        "setup": replace(NVIDIA_DRIVER, taint="reserved"),
        "gpus": False,
        "upstream": OPERATOR_BUG(1368),
    },
    "node-without-plugin": {
        "setup": replace(CLUSTER_POLICY, label="nvidia.com/gpu.deploy.device-plugin=false"),
        "gpus": False,
        "needs": "validator",
        "level": "advisory",
        "upstream": OPERATOR_BUG(2550),
    },
    "dra-gpus-off": {
        "setup": DRA_CHART.with_values({"resources": switched(False, "gpus")}),
        "gpus": False,
        "requires": REAL,
    },
    "dra-domains-off": {
        "setup": DRA_CHART.with_values({"resources": switched(False, "computeDomains")}),
        "gpus": True,
        "requires": REAL,
    },
    "dra-gates-null": {
        "setup": DRA_CHART.with_values({"featureGates": None}),
        "gpus": True,
        "fields": (("values", "featureGates"),),
        "upstream": DRA_BUG(997),
    },
}


@general("valid-install", cases=INSTALLS, judges_install=True, shares=False)
def test_valid_install_converges(operator: Installation, gpus: bool) -> None:
    """With valid values, on nodes with a driver of their own or with taints, the chart MUST install and get ready."""
    with operator.coming_up():
        converges(operator, offering_gpus=gpus)


@general(
    "numeric-versions",
    cases={"cluster-policy": {"setup": CLUSTER_POLICY}, "dra": {"setup": DRA}},
    shares=False,
)
def test_numeric_versions_stay_text(operator: Installation, timeline: Timeline) -> None:
    """A version that looks like a number, such as 1.10, MUST reach the image's tag as it was written."""
    versions = Inputs(operator).numeric_versions()
    operator.upgrade(versions.change)
    timeline.eventually(versions.arrive, timeline.deadlines.rollout, operator.operator_crash_loops)
    converges(operator)


OTHER_SYSTEM = NodePool(version="24.04", kernel="6.8.0-mock").node_labels
PRECOMPILED = {"usePrecompiled": True}


@general(
    "mixed-pools",
    cases={
        "nvidia-driver": row(TWO_NODES),
        "nvidia-driver-precompiled": row(
            TWO_NODES, deleted(DRIVER), fault(ExtraDriver, "own", PRECOMPILED), shares=False
        ),
        "cluster-policy-precompiled": row(
            replace(CLUSTER_POLICY, nodes=2, lean=True, hostengine=False),
            edit(POLICY, {"driver": PRECOMPILED}),
            upstream=OPERATOR_BUG(1622),
            level="advisory",
            shares=False,
        ),
    },
    fields=[("NVIDIADriver", "usePrecompiled")],
)
def test_each_pool_gets_its_driver(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """On nodes that differ in system and kernel, each node's driver MUST be the one for its own."""
    for tail in ("-ubuntu24.04", "-6.8.0-mock-ubuntu24.04", "-5.15.0-mock-ubuntu22.04"):
        operator.offer_images_as(lambda name: name.replace("-ubuntu22.04", tail))  # noqa: B023
    with RelabelledNode(operator, OTHER_SYSTEM, node=1), made(operator, changes):
        await_reaction(operator)
        timeline.eventually(operator.driver.suits_every_node, timeline.deadlines.status)
        converges(operator)


NODE_EVENTS = {
    "reboot": row(CLUSTER_POLICY, fault(NodeReboot), requires=REAL),
    "reboot-dra": row(DRA, fault(NodeReboot), requires=REAL),
    "slow-driver": row(
        CLUSTER_POLICY,
        fault(SlowDriver, 12),
        Change(lambda operator: DeletedPod(operator.driver.operand)),
        upstream=OPERATOR_BUG(1939),
        requires=REAL,
    ),
    "added": row(replace(NVIDIA_DRIVER, spare_nodes=1, lean=True), fault(AddedNode), shares=False),
    "removed": row(TWO_NODES, fault(RemovedNode, node=1), shares=False),
}


@general("node-change", cases=NODE_EVENTS)
def test_target_follows_the_nodes(operator: Installation, changes: Sequence[Change]) -> None:
    """When a node reboots, joins or leaves, or its driver loads slowly, the target MUST get ready on the nodes that
    there are."""
    with made(operator, changes):
        converges(operator)
