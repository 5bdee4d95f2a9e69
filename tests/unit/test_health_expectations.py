import pytest

from conformance.clusters.existing import Expectations
from conformance.errors import Inconclusive
from conformance.oracles.nvidia.health import OPERATOR_IS_ON, is_healthy, require_countable
from tests.records import state_of
from tests.shapes import counted, device, dra, for_machines, node, operated, resource_slice, taint, workload


def single(count, config="all-1g.5gb"):
    return operated(node({"gpu": count}, counted(count, product="A100-MIG-1g.5gb") | {"mig.config": config}))


def verdict(objects, **expected):
    state = state_of(*objects)
    if not is_healthy(Expectations(**expected)).look(state).holds:
        return "failed"
    try:
        require_countable(state, Expectations(**expected))
    except Inconclusive:
        return "inconclusive"
    return "passed"


@pytest.mark.parametrize(
    ("objects", "gpus"),
    [
        (operated(node(), node({"gpu": 2}, name="gpu-2")), 10),
        (operated(node({"gpu": 40}, counted(4, 10))), 4),
        (operated(node({"gpu": 3}, counted(1))), 3),  # of two models
        (operated(node({"gpu": 7, "mig-1g.5gb": 7}, counted(8) | counted(7, resource="mig-1g.5gb"))), 8),
        (single(49), 7),
        (for_machines({"GA102GL_A10": 2, "GH100_NVSwitch": 4}), 10),
        (dra(resource_slice([device(gpu, "mig", part) for gpu in range(3) for part in "ab"])), 3),
        (operated(node(), node({}, counted(4), "gpu-2", taints=[taint()]), hosts=["gpu-1"]), 12),
    ],
)
def test_physical_gpus_are_counted_however_they_are_offered(objects, gpus):
    assert [verdict(objects, gpus=gpus + more) for more in (-1, 0, 1)] == ["failed", "passed", "failed"]


@pytest.mark.parametrize(
    ("objects", "shown"),
    [
        (single(56, "custom"), 8),
        (operated(node({"gpu.shared": 8})), 1),
        (operated(node(), devicePlugin={"config": {"name": "sharing"}}), 1),
        (for_machines({"NVIDIA_A10-12Q": 4}, "vm-vgpu"), 9),
        (operated(node(), node({}, name="gpu-2", taints=[taint()]), hosts=["gpu-1"]), 8),
    ],
)
def test_gpus_that_the_api_does_not_show_are_neither_granted_nor_denied(objects, shown):
    assert [verdict(objects, gpus=shown + more) for more in (0, 1)] == ["passed", "inconclusive"]


def test_nodes_are_counted():
    objects = operated(node(), node(name="gpu-2"))
    assert [verdict(objects, nodes=nodes) for nodes in (1, 2, 3)] == ["failed", "passed", "failed"]


def test_only_the_drained_nodes_may_be_cordoned():
    objects = operated(node(unschedulable=True), node(name="gpu-2"))
    assert [verdict(objects, drained={name}) for name in ("gpu-1", "gpu-2")] == ["passed", "failed"]


def test_an_operator_that_is_scaled_to_zero_is_noticed():
    states = (state_of(*workload("Deployment", "gpu-operator", hosts)) for hosts in (["control"], []))
    assert [OPERATOR_IS_ON.look(state).holds for state in states] == [True, False]
