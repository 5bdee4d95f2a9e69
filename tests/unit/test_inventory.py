"""What the inventory sees, and what it does not hold against the target."""

import json
from types import SimpleNamespace

import pytest

from conformance.explorer import inputs
from conformance.oracles import inventory
from conformance.oracles.inventory import equals, inventory_of, watch_inventory
from conformance.oracles.leftovers import NO_OBJECTS_ARE_LEFT, no_traces_of
from conformance.targets.target import reference_for
from tests.records import state_of, stored
from tests.unit.test_general_checks import daemon_set

NAMESPACE = "gpu-operator"
KINDS = ("Secret", "Job", "ServiceMonitor", "PrometheusRule", "PodDisruptionBudget", "KindOfNextYear")


def problems(before, after, compare=equals):
    return list(compare(inventory_of(state_of(*before)), "").look(state_of(*after)).parts.values())


def with_metadata(found, **fields):
    return found | {"metadata": found["metadata"] | fields}


def driver(suffix, owner="default"):
    made = daemon_set(f"nvidia-gpu-driver-{suffix}")
    return with_metadata(made, ownerReferences=[{"kind": "NVIDIADriver", "name": owner}])


def test_a_second_driver_that_differs_only_in_its_suffix_is_extra():
    seen = problems([driver("5c66bfb64")], [driver("5c66bfb64"), driver("78b6b7d4c4")])
    assert seen == ["the DaemonSet nvidia-gpu-driver (number 2) is extra"]


def test_two_drivers_equal_their_successors_whichever_suffix_each_gets():
    assert not problems([driver("bbbbb", "a"), driver("ccccc", "b")], [driver("ddddd", "b"), driver("fffff", "a")])


@pytest.mark.parametrize(
    "first", [driver("bbbbb"), stored("Service", "web", NAMESPACE), stored("ClusterPolicy", "cluster-policy")]
)
def test_an_object_that_was_made_again_is_equal_but_not_untouched(first):
    second = with_metadata(first, uid="another")
    assert not problems([first], [second]) and not problems([first], [first], inventory.is_untouched)
    (seen,) = problems([first], [second], inventory.is_untouched)
    assert seen.endswith("was deleted and made again")


@pytest.mark.parametrize("kind", KINDS)
def test_a_leftover_of_any_kind_is_seen(kind):
    left = stored(kind, "alerts", NAMESPACE, labels={"app": "nvidia-dcgm-exporter"})
    assert problems([], [left]) == [f"the {kind} alerts is extra"]
    for check in (NO_OBJECTS_ARE_LEFT, no_traces_of(["dcgmExporter"])):
        assert check.look(state_of(left)).seen == f"the {kind} alerts is left"


@pytest.mark.parametrize(
    "sign",
    [
        {"ownerReferences": [{"kind": "ClusterPolicy", "name": "cluster-policy"}]},
        {"annotations": {"meta.helm.sh/release-namespace": NAMESPACE}},
    ],
)
def test_a_leftover_in_another_namespace_is_seen(sign):
    left = with_metadata(stored("Role", "reader", "kube-system"), **sign)
    assert problems([], [left]) == ["the Role kube-system/reader is extra"]


@pytest.mark.parametrize(
    "other",
    [
        stored("Secret", "sh.helm.release.v1.gpu-operator.v1", NAMESPACE, type="helm.sh/release.v1"),
        stored("Secret", "driver-env", NAMESPACE),
        stored("Secret", "gpu-conformance-probe", NAMESPACE),
        stored("PodDisruptionBudget", "blocked-drain-1", "default"),
        stored("Lease", "53822513.nvidia.com", NAMESPACE),
        stored("Event", "nvidia-dcgm.1", NAMESPACE),
        stored("EndpointSlice", "nvidia-dcgm-x7k2p", NAMESPACE),
        stored("Namespace", NAMESPACE),
        stored("APIService", "v1.nvidia.com"),
        stored("CustomResourceDefinition", "clusterpolicies.nvidia.com"),
        with_metadata(stored("NodeFeature", "nvidia-x", NAMESPACE), ownerReferences=[{"kind": "Pod", "name": "x"}]),
    ],
    ids=lambda other: f"{other['kind']}-{other['metadata']['name']}",
)
def test_what_others_made_is_not_held_against_the_target(other):
    assert NO_OBJECTS_ARE_LEFT.look(state_of(other)).holds


def secret(value, uid="first"):
    made = stored("Secret", "token", NAMESPACE, data={"key": value})
    return with_metadata(made, uid=uid, annotations={"kubectl.kubernetes.io/last-applied-configuration": uid})


def test_a_secret_that_changes_is_named_without_its_values():
    assert problems([secret("hunter2")], [secret("hunter3")]) == ["the Secret token: data.key has changed"]
    assert "hunter2" not in json.dumps(inventory_of(state_of(secret("hunter2"))))


def test_a_secret_that_is_made_again_may_have_new_values():
    assert not problems([secret("hunter2")], [with_metadata(secret("hunter3"), uid="second")])


@pytest.mark.parametrize("more", [[], [{"name": "MORE", "value": "hunter4"}]])
def test_the_values_of_variables_are_not_shown(more):
    old, new = ([{"name": "PASS", "value": value}] for value in ("hunter2", "hunter3"))
    (seen,) = problems([daemon_set("a", env=old)], [daemon_set("a", env=new + more)])
    assert "env" in seen and "hunter" not in seen


def test_every_served_kind_that_the_target_could_make_is_watched():
    def resources(*kinds, verbs=("list", "watch")):
        return [{"kind": kind, "name": f"{kind.lower()}s", "verbs": verbs} for kind in kinds]

    pages = {
        "/apis": {"groups": [{"versions": [{"groupVersion": "example.com/v2"}, {"groupVersion": "example.com/v1"}]}]},
        "/api/v1": {"resources": resources("Secret", "Event") + resources("Binding", verbs=["create"])},
        "/apis/example.com/v2": {"resources": resources("Rule")},
        "/apis/example.com/v1": {"resources": resources("Rule", "Monitor")},
    }
    watched = []
    watch_inventory(SimpleNamespace(text=lambda path: json.dumps(pages[path])), SimpleNamespace(watch=watched.extend))
    paths = ["/api/v1/secrets", "/apis/example.com/v2/rules", "/apis/example.com/v1/monitors"]
    assert [kind.path() for kind in watched] == paths


@pytest.mark.parametrize("tag", ["1.10", "1.1", "1.100", "1.0.0", "%!s(float64=1.1)"])
@pytest.mark.parametrize("place", ["containers", "initContainers", "env"])
def test_a_version_must_reach_each_tag_as_it_was_written(tag, place):
    made = daemon_set("operand")
    spec, image = made["spec"]["template"]["spec"], reference_for("validator", tag)
    spec["containers"] = [{"image": reference_for("driver", "1.10")}, {"image": "elsewhere.invalid/other:1"}]
    further = {"image": "other", "env": [{"name": "IMAGE", "value": image}]} if place == "env" else {"image": image}
    spec.setdefault(place.replace("env", "containers"), []).append(further)
    check = inputs.images_have_version("1.10")
    assert check.look(state_of(made)).holds == (tag == "1.10")
    assert not check.look(state_of()).holds
