import random

import pytest

from conformance.oracles.nvidia.health import IS_HEALTHY
from tests.records import state_of
from tests.shapes import (
    channel,
    counted,
    device,
    domains_only,
    dra,
    for_machines,
    litter,
    node,
    operand,
    operated,
    plain_node,
    pod_of,
    policy,
    resource_slice,
    taint,
    whole,
    workload,
)

MIG = "mig-1g.5gb"
SINGLE = counted(56, product="A100-SXM4-40GB-MIG-1g.5gb") | {"mig.strategy": "single"}
ALL_SPLIT = counted(8, replicas=0) | counted(56, resource=MIG) | {"mig.strategy": "mixed"}
ONE_SPLIT = counted(8) | counted(7, resource=MIG) | {"mig.strategy": "mixed"}
NFD = {"app.kubernetes.io/name": "node-feature-discovery"}
DOMAIN = {"resource.nvidia.com/computeDomain": "1"}
LOST = [taint("node.kubernetes.io/unreachable"), taint("node.cloudprovider.kubernetes.io/shutdown")]


def beside(second, **parts):
    """A sound node, and one that has no operands."""
    return operated(node(), second, hosts=["gpu-1"], **parts)


def bare(labels=None, **spec):
    return node({}, labels, "gpu-2", **spec)


def partitionable(gpus):
    devices = [[device(gpu), *(device(gpu, "mig", part) for part in "abc")] for gpu in range(gpus)]
    return [resource_slice(part, str(at), of=gpus + 1) for at, part in enumerate([None, *devices])]


def pending(workloads, host):
    return [*workloads, pod_of(workloads[0], host, phase="Pending")]


def terminating(pod):
    pod["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    return pod


def without_labels(objects):
    objects[0]["metadata"]["labels"] = {}
    return objects


def in_zone(zone):
    terms = [{"matchExpressions": [{"key": "nvidia.com/zone", "operator": "In", "values": [zone]}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


SOUND = {
    "plain": operated(node(labels=counted(8))),
    "no feature discovery": operated(node()),
    "unlike nodes": operated(node(labels=counted(8)), node({"gpu": 1}, counted(1), "gpu-2")),
    "time-sliced": operated(node({"gpu": 8}, counted(4, 2))),
    "time-sliced and renamed": operated(node({"gpu": 0, "gpu.shared": 8}, counted(4, 2))),
    "just renamed": operated(node({"gpu": 0, "gpu.shared": 8}, counted(4, 2), capacity={"gpu": 4})),
    "a thousand shares": operated(node({"gpu": "1k"}, counted(8, 125))),
    "MPS": operated(node({"gpu": 40}, counted(4, 10, strategy="mps"))),
    "MIG single": operated(node({"gpu": 56}, SINGLE | {"mig.config.state": "success"})),
    "MIG mixed, all split": operated(node({"gpu": 0, MIG: 56}, ALL_SPLIT)),
    "MIG mixed, one split": operated(node({"gpu": 7, MIG: 7}, ONE_SPLIT)),
    "MIG mixed into few": operated(node({"mig-7g.40gb": 1, "gpu": 7}, counted(8) | counted(1, 1, "mig-7g.40gb"))),
    "MIG mixed and shared": operated(node({f"{MIG}.shared": 112}, ALL_SPLIT | counted(56, 2, MIG))),
    "a network card is down": operated(node({"gpu": 8, "hostdev": 0, "rdma": "1Ki"}, capacity={"hostdev": 8})),
    "litter": [*operated(node()), *litter()],
    "an evicted pod": [*operated(node()), litter()[0]],
    "a replaced operator lingers": [
        *operated(node()),
        terminating(pod_of(workload("Deployment", "gpu-operator", [])[0], "lost")),
    ],
    "a second ClusterPolicy": [*operated(node()), policy("another", "ignored")],
    "a node without GPUs is down": [
        *operated(node()),
        plain_node("cpu-1", ready=False, unschedulable=True),
        *pending(workload("DaemonSet", "nfd-worker", ["gpu-1"], NFD), "cpu-1"),
    ],
    "a user's ComputeDomain starts": [*operated(node()), *pending(workload("DaemonSet", "cd", [], DOMAIN), "gpu-1")],
    "an untolerated taint": beside(bare(taints=[taint()])),
    "an untolerated taint that evicted": beside(
        bare(counted(8), capacity={"gpu": 8}, taints=[taint("a", "NoExecute")])
    ),
    "a toleration of another value": beside(bare(taints=[taint()]), tolerations=[{"key": "dedicated", "value": "x"}]),
    "opted out": beside(bare({"gpu.deploy.operands": "false"}, unschedulable=True, ready=False)),
    "opted out of the plugin": beside(bare({"gpu.deploy.device-plugin": "false"})),
    "passthrough": for_machines({"GA102GL_A10": 2}),
    "passthrough by default": for_machines({"GA102GL_A10": 2}, config=""),
    "passthrough with old labels": for_machines({"GA102GL_A10": 2, "gpu": 0}, labels=counted(4)),
    "passthrough by KubeVirt alone": for_machines({}, has_plugin=False),
    "Kata": for_machines({"pgpu": 8, "nvswitch": 4}),
    "vGPU": for_machines({"NVIDIA_A10-12Q": 4}, "vm-vgpu"),
    "DRA": dra(resource_slice(whole(8)), labels=counted(8)),
    "DRA without any labels": without_labels(dra(resource_slice(whole(8)))),
    "DRA v1beta1": dra(resource_slice(whole(8), version="v1beta1"), labels=counted(8)),
    "DRA with dynamic MIG": dra(*partitionable(2), labels=counted(2)),
    "DRA with static MIG": dra(
        resource_slice([device(g, "mig", p) for g in range(8) for p in "abcdefg"]), labels=SINGLE
    ),
    "DRA with an informative taint": dra(resource_slice([device(0, effect="None")])),
    "DRA with an old, tainted generation": dra(
        resource_slice([device(0, effect="NoSchedule")]), resource_slice(whole(1), "b", generation=2)
    ),
    "DRA on selected nodes": dra(resource_slice(whole(8)), bare(), nodeSelector={"dra": "true"}),
    "DRA by affinity": dra(resource_slice(whole(8)), bare({"zone": "b"}), labels={"zone": "a"}, affinity=in_zone("a")),
    "ComputeDomains only": domains_only(channel()),
}
SICK = {
    "a dead GPU, unlabelled": (operated(node({"gpu": 7}, capacity={"gpu": 8})), "gpu-1 offers 7"),
    "a dead GPU, relabelled": (operated(node({"gpu": 7}, counted(7), capacity={"gpu": 8})), "capacity is 8"),
    "a GPU fell off the bus": (operated(node({"gpu": 7}, counted(8))), "8 are due"),
    "a dead GPU on the second node": (operated(node(), node({"gpu": 1}, counted(2), "gpu-2")), "gpu-2 offers 1"),
    "cordoned": (operated(node(unschedulable=True)), "gpu-1 is cordoned"),
    "one of two cordoned": (operated(node(), node(name="gpu-2", unschedulable=True)), "gpu-2 is cordoned"),
    "NotReady": (operated(node(ready=False)), "gpu-1 is NotReady"),
    "NotReady without operands": (beside(bare(ready=False, taints=LOST)), "gpu-2 is NotReady"),
    "sharing is not in force": (operated(node({"gpu": 4}, counted(4, 2))), "8 are due"),
    "renamed shares are short": (operated(node({"gpu.shared": 6}, counted(4, 2))), "8 are due"),
    "a dead share": (operated(node({"gpu.shared": 6}, capacity={"gpu.shared": 8})), "capacity is 8"),
    "MPS is short": (operated(node({"gpu": 30}, counted(4, 10, strategy="mps"))), "40 are due"),
    "only network cards": (operated(node({"gpu": 0, "hostdev": 8})), "offers no GPU"),
    "network cards make up the count": (operated(node({"gpu": 4, "sriov_rdma": 8}, counted(8))), "8 are due"),
    "MIG single is short": (operated(node({"gpu": 49}, SINGLE)), "56 are due"),
    "MIG single is invalid": (operated(node(labels=counted(0, 0, product="A100-MIG-INVALID"))), "MIG layout"),
    "MIG mixed is short": (operated(node({MIG: 49}, ALL_SPLIT)), "56 are due"),
    "MIG mixed lacks its whole GPUs": (operated(node({"gpu": 0, MIG: 7}, ONE_SPLIT)), "offers 0 nvidia.com/gpu"),
    "MIG mixed has a dead one": (operated(node({"gpu": 6, MIG: 7}, ONE_SPLIT, capacity={"gpu": 7})), "capacity is 7"),
    "MIG could not be set": (operated(node(labels={"mig.config.state": "failed"})), "state=failed"),
    "a tolerated taint": (beside(bare(taints=[taint("nvidia.com/gpu")])), "gpu-2 offers no GPU"),
    "every taint is tolerated": (beside(bare(taints=[taint()]), tolerations=[{"operator": "Exists"}]), "gpu-2"),
    "a mere preference": (beside(bare(taints=[taint(effect="PreferNoSchedule")])), "gpu-2 offers no GPU"),
    "tainted after its operands came": (operated(node({"gpu": 7}, counted(8), taints=[taint()])), "8 are due"),
    "every node is tainted": (operated(bare(taints=[taint()]), hosts=[]), "does not tolerate its taint dedicated"),
    "paused for an upgrade": (beside(bare({"gpu.deploy.device-plugin": "paused-for-driver-upgrade"})), "gpu-2"),
    "never labelled by the operator": (beside(bare(deploy={})), "gpu-2 offers no GPU"),
    "no GPU node": (operated(plain_node("cpu-1"), hosts=[]), "no node has GPUs"),
    "the policy is not ready": (operated(node(), state="notReady"), "notReady"),
    "an unknown operand crashes": ([*operated(node()), *operand("new", "new", ["gpu-1"], ready=False)], "new-gpu-1"),
    "the operator crashes": (
        [*operated(node()), *workload("Deployment", "gpu-operator", ["control"], ready=False)],
        "CrashLoopBackOff",
    ),
    "its NFD crashes": ([*operated(node()), *workload("DaemonSet", "nfd", ["gpu-1"], NFD, ready=False)], "nfd-gpu-1"),
    "a domain's daemon crashes": ([*operated(node()), *workload("DaemonSet", "cd", ["gpu-1"], DOMAIN, False)], "cd-"),
    "a passthrough label without sandboxes": (beside(bare({"gpu.workload.config": "vm-passthrough"})), "gpu-2"),
    "passthrough offers nothing": (for_machines({"hostdev": 8, "GH100_NVSwitch": 4}), "vm-1 offers no GPU"),
    "passthrough has a dead GPU": (for_machines({"GA102GL_A10": 1}, capacity={"GA102GL_A10": 2}), "vm-1 offers 1"),
    "DRA publishes nothing": (dra(channel()), "publishes no GPU"),
    "DRA has a tainted GPU": (dra(resource_slice([device(0), device(1, effect="NoSchedule")])), "gpu-1 tainted"),
    "DRA v1beta1 has one": (dra(resource_slice([device(0, effect="NoExecute")], version="v1beta1")), "gpu-0 tainted"),
    "DRA's old generation hides a loss": (
        dra(resource_slice(whole(8)), resource_slice(whole(7), "b", generation=2), labels=counted(8)),
        "publishes 7 GPUs",
    ),
    "DRA's partitions hide a loss": (dra(*partitionable(3), labels=counted(4)), "publishes 3 GPUs"),
    "DRA's VFIO twins hide a loss": (
        dra(resource_slice([*whole(3), *(device(gpu, "vfio") for gpu in range(3))]), labels=counted(4)),
        "publishes 3 GPUs",
    ),
    "DRA's pool is incomplete": (dra(*partitionable(2)[:-1]), "2 of the 3 ResourceSlices"),
    "ComputeDomains publish nothing": (domains_only(), "compute-domain.nvidia.com"),
}


@pytest.mark.parametrize("shape", SOUND)
def test_a_sound_cluster_is_healthy(shape):
    finding = IS_HEALTHY.look(state_of(*SOUND[shape]))
    assert finding.holds, finding.seen


@pytest.mark.parametrize("shape", SICK)
def test_a_sick_cluster_is_not_and_litter_hides_nothing(shape):
    objects, cause = SICK[shape]
    for state in (state_of(*objects), state_of(*objects, *litter())):
        finding = IS_HEALTHY.look(state)
        assert not finding.holds
        assert cause in finding.seen


def any_node(chance, name, harm=""):
    gpus, replicas = chance.randint(1, 8), chance.choice([1, 1, 2, 10])
    resource, count, labels = chance.choice(
        [
            ("gpu", gpus, counted(gpus, replicas)),
            ("gpu", 7 * gpus, counted(7 * gpus, replicas, product="A100-MIG-1g.5gb")),
            (MIG, 7 * gpus, counted(gpus, 0) | counted(7 * gpus, replicas, MIG)),
        ]
    )
    resource += ".shared" * (replicas > 1 and chance.random() < 0.5)
    due, left = count * replicas, (count - (harm in ("dead", "gone"))) * replicas
    labels = labels if harm == "gone" or chance.random() < 0.5 else {}
    offers, capacity = {resource: left, "hostdev": chance.randint(0, 99)}, {resource: left if harm == "gone" else due}
    return node(offers, labels, name, capacity, ready=harm != "lost", unschedulable=harm == "cordoned")


@pytest.mark.parametrize("seed", range(100))
def test_any_sound_fleet_is_healthy_and_any_harm_is_laid_at_its_node(seed):
    chance = random.Random(seed)
    nodes = [any_node(chance, f"sound-{number}") for number in range(chance.randint(1, 6))]
    rubbish = chance.sample(litter(), chance.randint(0, 8))
    assert IS_HEALTHY.look(state_of(*operated(*nodes), *rubbish)).holds
    harmed = any_node(chance, "harmed", chance.choice(["dead", "gone", "lost", "cordoned"]))
    finding = IS_HEALTHY.look(state_of(*operated(*nodes, harmed), *rubbish))
    assert (finding.holds, "harmed" in finding.seen, "sound-" in finding.seen) == (False, True, False)
