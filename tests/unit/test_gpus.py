"""The rules that the stand-ins, the simulation and the expectations share: MIG, sharing, pauses and evictions."""

import random

import pytest

from conformance.clusters.gpu_profile import GpuProfile
from conformance.gpus import machines, mig
from conformance.gpus.evictions import pods_to_evict
from conformance.gpus.gpu import Unworkable
from conformance.gpus.pauses import DEPLOY, FOR_A_DRIVER, FOR_CC, FOR_MIG, FOR_VGPU
from conformance.gpus.sharing import GPU, PluginConfig, feature_labels, offered_devices

A100, T4 = GpuProfile.load("a100").gpus(2), GpuProfile.load("t4").gpus(2)
SEEDS = range(30)


def counts(gpus, config):
    return {resource: len(ids) for resource, ids in offered_devices(gpus, config).items()}


def shared(how="timeSlicing", replicas=4, name=GPU, **others):
    return {"version": "v1", "sharing": {how: {"resources": [{"name": name, "replicas": replicas}], **others}}}


def laid_out(name, gpus=A100):
    return mig.laid_out(gpus, mig.generated_config(gpus), name)


@pytest.mark.parametrize(
    ("profile", "names"),
    [
        ("a100", "1g.5gb 1g.5gb+me 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
        ("h100", "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
        ("t4", ""),
    ],
)
def test_mig_profiles_have_nvidias_names(profile, names):
    assert list(mig.profiles_of(GpuProfile.load(profile).gpus(1)[0])) == names.split()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_layout_is_refused_or_has_its_devices_apart(seed):
    chance, profiles = random.Random(seed), mig.profiles_of(A100[0])
    wanted = {name: chance.randint(1, 2) for name in chance.sample(sorted(profiles), chance.randint(1, 3))}
    chosen = [profiles[name] for name, count in wanted.items() for _ in range(count)]
    try:
        devices = mig.split(A100[0], wanted).mig
    except Unworkable:
        too_many = any(count > profiles[name].instances for name, count in wanted.items())
        assert too_many or sum(each.slices for each in chosen) > 7 or sum(each.size for each in chosen) > 8
        return
    placed = [profiles[device.profile] for device in devices]
    taken = [
        at for each, start in zip(placed, mig.placements(placed), strict=True) for at in range(start, start + each.size)
    ]
    assert sorted(placed) == sorted(chosen)
    assert len(taken) == len(set(taken)) and len({device.uuid for device in devices}) == len(devices)


@pytest.mark.parametrize(
    ("gpus", "config", "strategy", "offer"),
    [
        (A100, None, "", {GPU: 2}),
        (A100, shared(), "single", {GPU: 8}),
        (A100, shared(name="gpu", renameByDefault=True), "", {f"{GPU}.shared": 8}),
        (A100, shared("mps", 3), "single", {GPU: 6}),
        (laid_out("all-1g.5gb"), None, "none", {GPU: 2}),
        (laid_out("all-1g.5gb"), None, "single", {GPU: 14}),
        (laid_out("all-3g.20gb"), shared(replicas=2), "single", {GPU: 8}),
        (laid_out("all-3g.20gb"), {"flags": {"migStrategy": "mixed"}}, "", {"nvidia.com/mig-3g.20gb": 4}),
        (laid_out("all-1g.5gb.me"), None, "mixed", {"nvidia.com/mig-1g.5gb.me": 2}),
    ],
)
def test_the_offer_follows_the_configuration(gpus, config, strategy, offer):
    assert counts(gpus, PluginConfig.of(config, strategy)) == offer


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: laid_out("all-1g.5gb", T4),
        lambda: counts(laid_out("all-balanced"), PluginConfig("single")),
        lambda: counts(laid_out("all-1g.5gb"), PluginConfig.of(shared("mps"), "single")),
        lambda: PluginConfig.of(shared(replicas=1)),
        lambda: PluginConfig.of({"version": "v2"}),
    ],
)
def test_what_cannot_work_is_refused(attempt):
    with pytest.raises(Unworkable):
        attempt()


def damaged(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = type(value)(value)
        copy[key] = damaged(value[key], chance)
        return copy
    return chance.choice([None, "", "text", -1, 1.5, True, [], [[]], {}, {"a": []}])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_configuration_is_used_or_refused_but_never_crashes(seed):
    chance, outcomes = random.Random(seed), set()
    vgpus = {"version": "v1", "vgpu-configs": {"one": [{"devices": [0], "vgpu-devices": {"A100-4C": 2}}]}}
    layouts = {"version": "v1", "mig-configs": {"one": mig.generated_config(A100)["mig-configs"]["all-balanced"]}}
    readers = [
        lambda: counts(A100, PluginConfig.of(damaged(shared(), chance))),
        lambda: mig.laid_out(A100, damaged(layouts, chance), "one"),
        lambda: machines.vgpu_types(A100, damaged(vgpus, chance), "one"),
    ]
    for read in readers * 30:
        try:
            read()
            outcomes.add("used")
        except Unworkable:
            outcomes.add("refused")
    assert outcomes == {"used", "refused"}


def test_the_labels_say_what_is_offered():
    labels = feature_labels(laid_out("all-3g.20gb"), PluginConfig.of(shared(), "single"))
    assert (labels[f"{GPU}.count"], labels[f"{GPU}.replicas"]) == ("4", "4")
    assert labels[f"{GPU}.product"] == "NVIDIA-A100-SXM4-40GB-MIG-3g.20gb-SHARED"
    assert feature_labels(laid_out("all-balanced"), PluginConfig("single"))[f"{GPU}.product"].endswith("-INVALID")
    assert feature_labels(T4, PluginConfig())["nvidia.com/mig.capable"] == "false"


@pytest.mark.parametrize("seed", SEEDS)
def test_pauses_that_overlap_in_any_order_give_the_labels_back(seed):
    chance, pauses = random.Random(seed), [FOR_A_DRIVER, FOR_MIG, FOR_VGPU, FOR_CC]
    before = {DEPLOY + name: chance.choice(["true", "true", "false"]) for pause in pauses for name in pause.operands}
    labels = dict(before)
    for pause in chance.sample(pauses, 4):
        labels |= pause.begun(labels)
    for ended, pause in enumerate(order := chance.sample(pauses, 4), start=1):
        labels |= pause.ended(labels)
        assert all(labels[DEPLOY + name] != "true" for other in order[ended:] for name in other.operands)
    assert labels == before


def workload(name, owner="ReplicaSet", resource=GPU, **spec):
    metadata = {"name": name, "ownerReferences": [{"kind": owner}] if owner else []}
    return {
        "metadata": metadata,
        "spec": {"containers": [{"resources": {"limits": {resource: 1}}}], **spec},
        "status": {},
    }


def test_only_pods_that_ask_for_gpus_are_evicted_and_a_stubborn_one_stops_all():
    pods = [workload("gpu"), workload("cpu", resource="cpu"), workload("agent", "DaemonSet")]
    assert pods_to_evict(pods, {}) == pods[:1]
    for stubborn, switch in (
        (workload("bare", owner=""), "DRAIN_USE_FORCE"),
        (workload("data", volumes=[{"emptyDir": {}}]), "DRAIN_DELETE_EMPTYDIR_DATA"),
    ):
        with pytest.raises(Unworkable):
            pods_to_evict([*pods, stubborn], {})
        assert pods_to_evict([stubborn], {switch: "true"}) == [stubborn]
