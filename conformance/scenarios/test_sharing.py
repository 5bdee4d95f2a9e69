from functools import partial
from json import dumps

from conformance.faults import DeletedPod, EditedObject, RelabelledNode
from conformance.fixtures import CONFIG_MAP, NAMED_SETUPS, Installation, Stack, Timeline, each_of
from conformance.scenarios.rows import REAL, stack

TIME_SLICING, MPS = NAMED_SETUPS["time-slicing"], NAMED_SETUPS["mps"]
GPU, CONFIG = "nvidia.com/gpu", "nvidia.com/device-plugin.config"
sharing = partial(stack, fields=[("ClusterPolicy", "devicePlugin", "config")], requires=REAL)


def assert_is_offered(operator: Installation, devices: dict[str, int]) -> None:
    node = Stack(operator)
    operator.timeline.eventually(node.offers(devices), operator.timeline.deadlines.retry)
    node.settles()
    node.runs_a_workload()


@sharing("time-slicing-default", setup=TIME_SLICING)
def test_default_sharing_is_offered(operator: Installation) -> None:
    """A node without a label MUST offer the shares of the default configuration, and a pod MUST get one."""
    assert_is_offered(operator, {GPU: 4})


@sharing("mps-default", setup=MPS)
def test_mps_is_offered(operator: Installation, timeline: Timeline) -> None:
    """With MPS as the default, the control daemon MUST run, the node MUST offer its shares, and a pod MUST get one."""
    assert_is_offered(operator, {GPU: 4})
    timeline.holds_now(operator.operand("mps-daemon").is_running)


def assert_label_is_followed(operator: Installation, name: str, devices: dict[str, int], *others: str) -> None:
    operands = {name: operator.operand(name) for name in ("device-plugin", "feature-discovery", *others)}
    all_stay = each_of(**{name: operand.keeps_running() for name, operand in operands.items()})
    with RelabelledNode(operator, {CONFIG: name}):
        assert_is_offered(operator, devices)
        operator.timeline.holds_now(all_stay)


@sharing(
    "time-slicing-by-label",
    setup=TIME_SLICING,
    cases={
        "more-shares": {"name": "quarters", "devices": {GPU: 8}},
        "renamed": {"name": "renamed", "devices": {f"{GPU}.shared": 6}},
        "to-mps": {"name": "mps-quarters", "devices": {GPU: 8}},
    },
)
def test_label_chooses_the_sharing(operator: Installation, name: str, devices: dict[str, int]) -> None:
    """A node's label MUST switch it to another configuration, with no container restarted."""
    assert_label_is_followed(operator, name, devices)


@sharing("mps-by-label", setup=MPS, shares=False)
def test_label_chooses_the_mps_shares(operator: Installation) -> None:
    """A node's label MUST switch the MPS daemon to another configuration too, with no container restarted."""
    assert_label_is_followed(operator, "mps-quarters", {GPU: 8}, "mps-daemon")


@sharing("time-slicing-edited", setup=TIME_SLICING, shares=False)
def test_edited_sharing_is_offered(operator: Installation, timeline: Timeline) -> None:
    """An edit of the ConfigMap MUST leave the node's GPUs on offer, and MUST hold once the pods are restarted."""
    node = Stack(operator)
    thirds = {"version": "v1", "sharing": {"timeSlicing": {"resources": [{"name": GPU, "replicas": 3}]}}}
    with EditedObject(operator, CONFIG_MAP, "shared-gpus", {"data": {"halves": dumps(thirds)}}):
        timeline.eventually(node.offers({GPU: 4}) | node.offers({GPU: 6}))
        with DeletedPod(operator.device_plugin), DeletedPod(operator.operand("feature-discovery")):
            assert_is_offered(operator, {GPU: 6})
