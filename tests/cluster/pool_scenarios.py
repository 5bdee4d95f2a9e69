"""Run by test_pools.py."""

from dataclasses import replace

from conformance.clusters.pools import NodePool
from conformance.faults import RemovedNode
from conformance.fixtures import scenario
from conformance.kube.api import NODE
from conformance.targets.setups import NVIDIA_DRIVER

ROLE = "node-role.kubernetes.io/gpu"  # no kubelet may give itself this one
RED_HAT = NodePool(
    gpus=3,
    system="rhel",
    version="9.4",
    kernel="5.14.0",
    labels=("team=a", f"{ROLE}="),
    taints=("a=b:PreferNoSchedule",),
)


@scenario("pools", setup=replace(NVIDIA_DRIVER, gpus=1, pools=(NodePool(gpus=0), RED_HAT, NodePool())))
def test_pools(operator, timeline):
    """Each node MUST be as its pool says, also after it has joined again."""
    cluster = operator.cluster
    nodes = {node["metadata"]["name"]: node for node in timeline.state.all(NODE)}
    offered = {name: node["status"]["allocatable"].get("nvidia.com/gpu") for name, node in nodes.items()}
    assert offered == {"cpu-node-1": None, "gpu-node-2": "3", "gpu-node-3": "1"}
    assert list(cluster.nodes) == ["gpu-node-2", "gpu-node-3"]
    assert RED_HAT.node_labels.items() <= nodes["gpu-node-2"]["metadata"]["labels"].items()
    assert [cluster.run(node, ["head", "-1", "/etc/os-release"]) for node in cluster.nodes] == [
        "ID=rhel\n",
        "ID=ubuntu\n",
    ]
    assert "driver:1.0.0-rhel9.4" in cluster.run("gpu-node-2", ["ctr", "-n", "k8s.io", "images", "list", "-q"])
    with operator.fleet() as fleet:
        assert len(fleet.pods(timeline.state)) == 4
    with RemovedNode(operator, node=0):
        pass
    rejoined = cluster.api.get(NODE, "", "gpu-node-2")
    assert (rejoined["metadata"]["labels"]["team"], RED_HAT.node_taints[0] in rejoined["spec"]["taints"]) == ("a", True)
    timeline.eventually(operator.is_working, timeline.deadlines.rollout)
