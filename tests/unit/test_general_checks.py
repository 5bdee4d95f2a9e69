"""What the general scenarios work out from schemas and objects. CI has no operator to run them on."""

import copy
import itertools
import random

import pytest

from conformance.explorer.inputs import absent_blocks, empty_blocks, schema_markers, sparing
from conformance.faults.permissions import without
from conformance.faults.undo import reversal
from conformance.kube.api import Kind
from conformance.oracles.inventory import differences, equals, inventory_of
from conformance.oracles.leftovers import no_traces_of
from conformance.oracles.markers import arrive, change_of
from conformance.targets.schemas import has_field
from tests.records import state_of, stored

TEXT, LIST = {"type": "string"}, {"type": "array"}


def block(**properties):
    return {"type": "object", "properties": properties}


SCHEMA = block(
    daemonsets=block(tolerations=LIST, labels={"type": "object", "additionalProperties": TEXT}),
    driver=block(image=TEXT, upgradePolicy=block(auto=TEXT, drain=block(force=TEXT)), rdma=block(enabled=TEXT)),
    dcgmExporter=block(image=TEXT, env=LIST),
    operator=block(labels={"description": "Deprecated: it does nothing"}),
) | {"required": ["daemonsets", "operator"]}
SPEC = {"daemonsets": {"tolerations": [{"key": "a"}]}, "driver": {"upgradePolicy": {"auto": 1, "drain": {"force": 1}}}}


def daemon_set(name, owner="ClusterPolicy", labels=None, env=(), tolerations=()):
    spec = {"containers": [{"name": "main", "env": list(env)}], "tolerations": list(tolerations)}
    template = {"metadata": {"labels": {"app": name, **(labels or {})}}, "spec": spec}
    made = stored("DaemonSet", name, "gpu-operator", spec={"template": template})
    made["metadata"]["ownerReferences"] = [{"kind": owner, "name": "default"}]
    return made


def test_fields_are_told_from_the_schema():
    assert has_field(SCHEMA, ("driver", "upgradePolicy", "drain")) and has_field(SCHEMA, ("daemonsets", "labels", "x"))
    assert not has_field(SCHEMA, ("driver", "secretEnv")) and not has_field({}, ("driver",))


def test_optional_blocks_go_or_are_emptied_but_needed_ones_stay():
    assert absent_blocks(SCHEMA, SPEC, innermost=True) == {"driver": {"upgradePolicy": {"drain": None}}}
    assert absent_blocks(SCHEMA, SPEC, innermost=False) == {"driver": {"upgradePolicy": None}}
    assert empty_blocks(SCHEMA, SPEC) == {"driver": {"upgradePolicy": {"auto": None, "drain": None}, "rdma": {}}}


def test_a_block_that_the_mocks_need_is_not_removed():
    needed, spec = {"validator": {"driver": {"env": ["ours"]}}}, {"validator": {"driver": {"env": ["ours", "theirs"]}}}
    change = {"validator": {"driver": None, "cuda": None}}
    assert sparing(needed, change, spec) == {"validator": {**spec["validator"], "cuda": None}}
    assert sparing(needed, {"rdma": None}, {"rdma": {}}) == {"rdma": None}


def test_a_marker_counts_only_in_its_place_in_every_workload_that_it_governs():
    markers = schema_markers(SCHEMA, SPEC)
    change = change_of(markers)
    common, env = change["daemonsets"], change["dcgmExporter"]["env"]
    assert common["tolerations"][0] == {"key": "a"} and "operator" not in change

    def lost(*workloads):
        return set(arrive(markers).look(state_of(*workloads)).parts)

    exporter = daemon_set("nvidia-dcgm-exporter", env=env, **common)
    assert not lost(exporter, daemon_set("nvidia-dcgm", **common))
    assert lost(exporter, daemon_set("nvidia-dcgm", labels=common["labels"])) == {"daemonsets.tolerations"}
    swapped = daemon_set("nvidia-dcgm-exporter", **common), daemon_set("nvidia-dcgm", env=env, **common)
    assert lost(*swapped) == {"dcgmExporter.env"}
    assert lost(daemon_set("nvidia-dcgm-exporter", labels=common["labels"], tolerations=env + common["tolerations"]))


def test_a_top_level_field_governs_every_workload_and_an_unknown_block_none():
    markers = schema_markers(block(env=LIST, novel=block(env=LIST)), {})
    assert set(arrive(markers).look(state_of(daemon_set("any"))).parts) == {"env"}


def test_a_recreated_driver_equals_the_first_but_a_leftover_does_not():
    first, second = (daemon_set(f"nvidia-gpu-driver-{each}", "NVIDIADriver") for each in ("5c66bfb64", "78b6b7d4c4"))
    second["metadata"]["annotations"] = {"nvidia.com/last-applied-hash": "1"}
    same = equals(inventory_of(state_of(first)), "")
    assert same.look(state_of(second, stored("ConfigMap", "mine", "default"))).holds
    assert same.look(state_of(second, stored("Service", "left", "gpu-operator"))).seen == "the Service left is extra"
    second["spec"]["template"]["spec"]["containers"][0]["name"] = "other"
    assert "spec.template.spec.containers[0].name is other, not main" in same.look(state_of(second)).seen


def test_a_disabled_driver_leaves_no_annotation_but_may_leave_its_deploy_label():
    labels = {"feature.node.kubernetes.io/pci-10de.present": "true", "nvidia.com/gpu.deploy.driver": "true"}
    node = stored("Node", "node", labels=labels)
    assert no_traces_of(["driver"]).look(state_of(node, daemon_set("nvidia-dcgm"))).holds
    node["metadata"]["annotations"] = {"nvidia.com/gpu-driver-upgrade-enabled": "true"}
    assert [*no_traces_of(["driver"]).look(state_of(node)).parts] == [
        "annotation nvidia.com/gpu-driver-upgrade-enabled"
    ]


def random_object(chance, depth=3):
    def value():
        return random_object(chance, depth - 1) if depth and chance.random() < 0.5 else chance.choice([1, "x", [2]])

    return {key: value() for key in chance.sample("abcd", chance.randint(1, 3))}


def merge_patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    result |= {key: merge_patched(result.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


@pytest.mark.parametrize("seed", range(30))
def test_a_reversal_takes_any_patch_back(seed):
    chance = random.Random(seed)
    before, change = random_object(chance), random_object(chance) | {chance.choice("abcd"): None}
    after = merge_patched(copy.deepcopy(before), change)
    assert merge_patched(after, reversal(change, before)) == before
    assert bool([*differences(before, after)]) == (before != after)


@pytest.mark.parametrize("seed", range(30))
def test_revoking_takes_one_permission_and_no_other(seed):
    chance = random.Random(seed)
    choices = {"apiGroups": ["", "apps"], "resources": ["pods", "daemonsets"], "verbs": ["get", "update", "list"]}
    rules = [{key: chance.sample(each, chance.randint(1, 2)) for key, each in choices.items()} for _ in range(4)]

    def granted(rules):
        return {right for rule in rules for right in itertools.product(*(rule[key] for key in choices))}

    left = without(rules, "update", Kind("DaemonSet", "apps/v1", "daemonsets"))
    assert granted(left) == granted(rules) - {("apps", "daemonsets", "update")}
