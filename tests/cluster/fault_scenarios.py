"""Scenarios that only prove that a fault takes effect and reverts. test_faults.py runs them."""

from dataclasses import replace
from functools import partial

import pytest

from conformance import faults
from conformance.clusters.gpu_node import control_kernel
from conformance.faults.undo import recover
from conformance.fixtures import scenario
from conformance.kube.api import DAEMON_SET, NODE, POD, SERVICE, ApiError, Kind
from conformance.targets.nvidia.nodes import gpu_nodes, module_journal, nodes_report
from conformance.targets.setups import CLUSTER_POLICY, NAMESPACE
from conformance.timeline.checks import Check, Finding

on_one_cluster = partial(scenario, setup=replace(CLUSTER_POLICY, gpus=1, spare_nodes=1))
BOOT_ID = "/proc/sys/kernel/random/boot_id"


def stored_node(operator):
    return operator.cluster.api.get(NODE, "", operator.cluster.nodes[0])


def works_again(operator):
    operator.timeline.eventually(operator.is_working, operator.timeline.deadlines.rollout)


def has_nodes(count):
    return Check(f"{count} nodes", lambda state: Finding(len(gpu_nodes(state)) == count, str(len(gpu_nodes(state)))))


@on_one_cluster("controller")
def test_controller(operator, timeline):
    """A paused operator brings nothing back until it is resumed, nor does one without the permission."""
    controller = operator.controller
    for obstacle in (faults.PausedContainer(controller), faults.RevokedPermission(controller, "create", DAEMON_SET)):
        with obstacle, faults.DeletedObject(operator, DAEMON_SET, "nvidia-dcgm-exporter") as deleted:
            timeline.consistently(~deleted.has_returned, 2)
            obstacle.end()
            timeline.eventually(~obstacle.is_in_force & deleted.has_returned)
    for ending in (faults.KilledContainer, faults.DeletedPod):
        with ending(operator.controller):
            timeline.eventually(operator.controller.is_running)


@on_one_cluster("objects")
def test_objects(operator):
    """With the operator paused, only the fault can put things back."""
    read = partial(operator.cluster.api.find, SERVICE, NAMESPACE, "nvidia-dcgm")
    before = read()
    with faults.PausedContainer(operator.controller):
        with faults.EditedObject(operator, SERVICE, "nvidia-dcgm", {"spec": {"selector": {"app": "x", "more": "y"}}}):
            assert read()["spec"]["selector"] == {"app": "x", "more": "y"}
        assert read()["spec"] == before["spec"]
        with faults.DeletedObject(operator, SERVICE, "nvidia-dcgm"):
            assert read() is None
        assert read()["spec"] == before["spec"]
        with faults.ExtraDriver(operator, "second", {"nodeSelector": {"pool": "none"}}):
            assert operator.cluster.api.find(operator.driver.kind, "", "second")
        assert not operator.cluster.api.find(operator.driver.kind, "", "second")


@on_one_cluster("marks")
def test_marks(operator):
    """Taints and labels come and go, also through `recover`."""
    before = stored_node(operator)
    with faults.TaintedNode(operator), faults.RelabelledNode(operator, {"rack": "7", "kubernetes.io/arch": None}):
        node = stored_node(operator)
        assert node["spec"]["taints"] == [{"key": "maintenance", "effect": "NoSchedule"}]
        assert node["metadata"]["labels"]["rack"] == "7"
        assert len(recover(operator.cluster)) == 2
        node = stored_node(operator)
        assert (node["spec"], node["metadata"]["labels"]) == (before["spec"], before["metadata"]["labels"])


@on_one_cluster("overlaps")
def test_overlaps(operator, timeline):
    """Faults on one field end in the order in which they began, and each takes back only its own change."""
    policy = operator.resources[0]
    before, labels = policy.spec(timeline.state), stored_node(operator)["metadata"]["labels"]
    changes = {"imagePullPolicy": "Never"}, {"version": "other"}
    edits = [faults.SpecEdit(policy, {"gfd": change}, "an edit") for change in changes]
    relabellings = [faults.RelabelledNode(operator, {"rack": rack}) for rack in "12"]
    with faults.PausedContainer(operator.controller), edits[0], edits[1], relabellings[0], relabellings[1]:
        edits[0].end()
        relabellings[0].end()
        assert policy.spec(timeline.state)["gfd"] == before["gfd"] | changes[1]
        assert stored_node(operator)["metadata"]["labels"]["rack"] == "2"
        edits[1].end()
        assert len(recover(operator.cluster)) == 2
    assert (policy.spec(timeline.state), stored_node(operator)["metadata"]["labels"]) == (before, labels)


@on_one_cluster("image")
def test_image(operator, timeline):
    """The pod cannot pull, and then can."""
    with faults.UnpullableImage(operator.resources[0], "dcgmExporter") as fault:
        timeline.eventually(fault.fails_a_pod)
    works_again(operator)


@on_one_cluster("drain")
def test_drain(operator):
    """An eviction is refused, and then allowed. Meanwhile the workload holds the module."""

    def evict():
        name = fleet.pods(operator.timeline.state)[0]["metadata"]["name"]
        body = {"apiVersion": "policy/v1", "metadata": {"name": name}}
        operator.cluster.api.create(Kind("Eviction", "v1", f"{POD.plural}/{name}/eviction"), "default", body, True)

    with operator.fleet() as fleet:
        with faults.BlockedDrain(operator, fleet.labels), pytest.raises(ApiError, match="disruption budget"):
            evict()
        evict()
        control_kernel(operator.cluster, operator.cluster.nodes[0], "load")
        assert module_journal(operator.cluster, operator.cluster.nodes[0])[-1]["in_use"]


@on_one_cluster("kubelet")
def test_kubelet(operator, timeline):
    """The node is unreachable and then reachable, and its pods outlive that and a restart of the kubelet."""
    with timeline.throughout(operator.driver.operand.keeps_running()):
        with faults.NodeCutOff(operator) as cut:
            pass
        timeline.eventually(~cut.is_in_force)
        with faults.KubeletRestart(operator):
            works_again(operator)


@on_one_cluster("driver")
def test_driver(operator, timeline):
    """A driver crashes, hangs, and then loads slowly."""
    driver, unloaded = operator.driver.operand, nodes_report(operator.cluster, "no module", loaded=False)
    crashes = driver.crashes()
    with faults.DriverNeverLoads(operator, crashes=True) as broken, faults.TerminatedContainer(driver):
        timeline.eventually(crashes)
        with faults.SlowDriver(operator, 4):
            with faults.DriverNeverLoads(operator):
                broken.end()
                timeline.consistently(unloaded, 5)
            timeline.consistently(unloaded, 1.5)
            timeline.eventually(~unloaded)
    timeline.holds_now(nodes_report(operator.cluster, "no setting is left", slow="", held="", broken=""))
    works_again(operator)


@on_one_cluster("reboot")
def test_reboot(operator, timeline):
    """/run is emptied, the module goes, and the kubelet and containers see a new boot id."""
    cluster, node = operator.cluster, operator.cluster.nodes[0]
    cluster.run(node, ["touch", "/run/nvidia/from-before"])
    before, known = stored_node(operator)["status"]["nodeInfo"]["bootID"], len(module_journal(cluster, node))
    restarted = operator.driver.operand.is_restarted()
    with faults.NodeReboot(operator):
        timeline.eventually(restarted & operator.is_working, timeline.deadlines.rollout)
    assert "from-before" not in cluster.run(node, ["ls", "/run/nvidia"])
    assert not module_journal(cluster, node)[known]["loaded"]
    pod = operator.exporter.pods(timeline.state)[0]
    inside = cluster.api.execute(
        NAMESPACE, pod["metadata"]["name"], pod["spec"]["containers"][0]["name"], ["cat", BOOT_ID]
    )
    assert before != stored_node(operator)["status"]["nodeInfo"]["bootID"] == inside.strip()


@on_one_cluster("nodes", shares=False)
def test_nodes(operator, timeline):
    """A node joins and leaves, and another leaves and joins."""
    with faults.AddedNode(operator):
        timeline.holds_now(has_nodes(2))
    timeline.eventually(has_nodes(1))
    with faults.RemovedNode(operator):
        timeline.consistently(has_nodes(0), 2)
    timeline.holds_now(has_nodes(1))
