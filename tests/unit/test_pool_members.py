"""GPUs are counted node by node."""

from types import SimpleNamespace

import pytest

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.pool_members import gpu_and_spare_nodes, gpus_of
from conformance.clusters.pools import NodePool
from conformance.targets.nvidia.allocatable import nodes_offer
from tests.records import state_of


def test_a_node_without_gpus_is_no_gpu_node_and_shifts_no_count():
    pools = (NodePool(gpus=0), NodePool(gpus=3), NodePool(), NodePool(gpus=4))
    shape = ClusterShape(GpuProfile.load("t4"), 2, nodes=3, spare_nodes=2, pools=pools)
    nodes, spare_nodes = gpu_and_spare_nodes(shape, list("abcde"))
    cluster = SimpleNamespace(shape=shape, nodes=nodes, spare_nodes=spare_nodes)
    assert (nodes, spare_nodes) == (["b", "c"], ["d", "e"])
    assert [gpus_of(cluster, node) for node in "abcde"] == [0, 3, 2, 4, 2]


@pytest.mark.parametrize(("offered", "holds"), [(("3", "1"), True), (("2", "2"), False)])
def test_one_nodes_surplus_does_not_make_up_for_anothers_lack(offered, holds):
    nodes = [
        {
            "kind": "Node",
            "metadata": {"name": name, "labels": NodePool().node_labels},
            "status": {"allocatable": {"nvidia.com/gpu": gpus}},
        }
        for name, gpus in zip("ab", offered, strict=True)
    ]
    assert nodes_offer({"a": 3, "b": 1}.get, through_dra=False).look(state_of(*nodes)).holds is holds
