"""The explorer's oracles, on made-up snapshots."""

import copy
import uuid
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.oracles.effect import lacking_places, under_idle_switches, usual_places, without_effect
from conformance.oracles.judging import offences_in
from conformance.oracles.observations import Edit, Observation, Series
from conformance.oracles.snapshots import Made, Snapshot, differences, flattened, without_pools
from conformance.oracles.snapshotting import Snapshotter
from conformance.targets.profile import TargetProfile, profile_of
from tests.records import state_of, stored

POLICY = "Policy main"
SPEC = {block: {"repository": "registry", "image": block} for block in ("one", "two", "three", "four")}
ENV = [{"name": "mk000001", "value": "1.10"}, {"name": "mk000002", "value": "b"}]
JSON = st.recursive(
    st.one_of(st.booleans(), st.integers(), st.text("ab", max_size=2)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "key", "x"]), inner),
    max_leaves=8,
)


def workload(name, container=(), **pod):
    box = {"name": "main", "image": f"registry/{name}:1", "imagePullPolicy": "IfNotPresent", **dict(container)}
    metadata = {"name": name, "ownerReferences": [{"kind": "Policy", "name": "main"}], "annotations": {}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [box], **pod}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}


def node(name, **labels):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def snapshot(*changed, spec=SPEC, **facts):
    objects = {f"{made['kind']} {made['metadata']['name']}": made for made in [*map(workload, SPEC), *changed]}
    status = {POLICY: Made("", {"status": {"refused": "refusals" in facts}})}
    return Snapshot({title: Made(title, made) for title, made in objects.items()} | status, {POLICY: spec}, **facts)


def edited(path, value, *changed, tokens=("mk000001", "mk000002"), valid=True, **facts):
    spec = copy.deepcopy(SPEC)
    spec.setdefault(path[0], {})[path[1]] = value
    edit = Edit(POLICY, path, value, None, tokens, valid)
    return Observation(snapshot(*changed, spec=spec, **facts), "input", "an edit", (edit,), is_surely_valid=valid)


def judged(*observations):
    series = Series([Observation(snapshot()), *observations])
    return {offence.name: offence.level for offence in [*offences_in(series), *without_effect(series)]}


def request(verb, resource, name, code=200, forbidden=False):
    return {
        "account": "ns:operator",
        "verb": verb,
        "resource": resource,
        "name": name,
        "code": code,
        "forbidden": forbidden,
    }


def test_a_value_that_arrives_whole_and_alone_is_no_offence():
    assert judged(edited(("one", "env"), ENV, workload("one", {"env": ENV}))) == {}


@pytest.mark.parametrize(
    ("changed", "offences"),
    [
        ([], {"effect/policy-one-env": "required"}),
        ([workload("one", {"env": ENV[:1]})], {"effect/policy-one-env-damaged": "required"}),
        (
            [workload("one", {"env": [ENV[0] | {"value": "1.1"}, ENV[1]]})],
            {"effect/policy-one-env-damaged": "required"},
        ),
        (
            [workload("one", {"env": ENV}), workload("two", {"env": ENV})],
            {"locality/policy-one-env-strays": "advisory"},
        ),
    ],
    ids=["dropped", "second entry lost", "read as a number", "in another operand"],
)
def test_a_value_that_goes_astray(changed, offences):
    assert judged(edited(("one", "env"), ENV, *changed)) == offences


def test_a_field_for_all_workloads_must_reach_the_last_one_too():
    tolerations = [{"key": "mk000001"}, {"key": "mk000002"}]
    reached = [workload(name, tolerations=tolerations) for name in SPEC]
    assert judged(edited(("all", "tolerations"), tolerations, *reached)) == {}
    assert "effect/policy-all-tolerations-partly" in judged(edited(("all", "tolerations"), tolerations, *reached[:3]))
    inner = Edit(POLICY, ("one", "part", "tolerations"), tolerations, tokens=("mk000001",))
    after = snapshot(*reached[:3], spec=SPEC | {"one": SPEC["one"] | {"part": {"tolerations": tolerations}}})
    assert judged(Observation(after, "input", "an edit", (inner,))) == {}


def test_a_toleration_must_not_change_a_container():
    tolerations = [{"key": "mk000001"}, {"key": "mk000002"}]
    changed = workload("one", {"env": [{"name": "DIGEST", "value": "2"}]}, tolerations=tolerations)
    assert "locality/policy-one-tolerations-changes-containers" in judged(
        edited(("one", "tolerations"), tolerations, changed)
    )


def test_a_field_must_reach_the_places_that_its_peers_and_twins_reach():
    reached = {"A.x.labels": {"pod", "workload"}, "B.labels": {"pod", "workload"}, "C.labels": {"pod"}}
    reached |= {"A.x.port": {"probe", "env"}, "B.x.port": {"env"}, "A.y.port": {"env"}}
    found = [
        o.name for field, usual in usual_places(reached).items() for o in lacking_places(field, reached[field], usual)
    ]
    assert found == ["effect/c-labels-places", "agreement/b-x-port-places"]
    assert usual_places({"A.x.labels": {"pod", "workload"}, "B.labels": {"pod"}})["B.labels"] == ["pod", "workload"]


@pytest.mark.parametrize(
    ("refusal", "valid", "offences"),
    [
        ("env of one is not supported", True, {}),
        ('secrets "other" not found', False, {}),
        ("error converting YAML to JSON", True, {"validity/policy-one-env-breaks": "required"}),
        ('DaemonSet "one" is invalid: mk000001 is too odd', False, {}),
        ("it failed", False, {"validity/refused-without-a-name-it-failed": "advisory"}),
    ],
)
def test_refusals(refusal, valid, offences):
    assert judged(edited(("one", "env"), ENV, valid=valid, refusals={POLICY: refusal})) == offences


def test_a_panic_is_named_after_its_function():
    line = '{"msg":"Observed a panic","panic":"nil pointer","stacktrace":"github.com/a/b/controllers.(*R).probe(0x1)"}'
    assert judged(Observation(snapshot(), "input", panics=[line])) == {
        "validity/panic-in-controllers-r-probe": "required"
    }


@pytest.mark.parametrize(
    ("facts", "must_converge", "is_an_offence"),
    [({}, True, True), ({}, False, False), ({"is_held_up": True}, True, False)],
)
def test_valid_input_must_converge_unless_the_cluster_lacks_something(facts, must_converge, is_an_offence):
    stuck = snapshot(unready=("a pod hangs",), **facts)
    offences = judged(Observation(stuck, "input", "a step", inputs=frozenset("x"), must_converge=must_converge))
    assert offences == ({"validity/never-ready-after-a-step": "required"} if is_an_offence else {})


@pytest.mark.parametrize(
    ("sort", "tampered", "offences"),
    [
        ("heal", False, {"history/daemon-set-one": "required"}),
        ("disturbance", False, {"recovery/daemon-set-one": "required"}),
        ("tampering", True, {"history/policy-leaves-edits": "advisory"}),
    ],
)
def test_the_same_inputs_with_another_outcome(sort, tampered, offences):
    assert judged(Observation(snapshot(workload("one", hostname="x")), sort, is_tampered=tampered)) == offences
    assert judged(Observation(snapshot(), sort, is_tampered=tampered)) == {}


def test_noise_and_what_a_refused_input_leaves_running_are_no_history():
    refused = {"refusals": {POLICY: "no"}}
    one, other = (
        Observation(snapshot(*changed, **refused), "heal") for changed in ([], [workload("one", hostname="x")])
    )
    assert offences_in(Series([one, other])) == []
    noisy = [Observation(snapshot(workload("one", hostname=name))) for name in "xy"]
    assert offences_in(Series(noisy, noise=["DaemonSet one spec.template.spec.hostname"])) == []


def test_a_restart_must_not_replace_pods():
    before, after = (snapshot(pods={("one", "node-1"): uid}) for uid in "ab")
    offences = offences_in(Series([Observation(before), Observation(after, "disturbance", "a restart")]))
    assert [offence.name for offence in offences] == ["recovery/replaces-pods-of-one"]


def test_a_change_to_one_node_must_leave_the_others_alone():
    def after(labels, requests):
        changed = snapshot(node("a", x="1"), node("b", **labels))
        step = Observation(changed, "input", "a label", node="a", inputs=frozenset("x"), requests=requests)
        return [offence.name for offence in offences_in(Series([Observation(snapshot(node("a"), node("b"))), step]))]

    assert after({}, [request("patch", "nodes", "a")]) == []
    assert after({}, [request("patch", "nodes", "b")]) == ["economy/writes-to-other-nodes"]
    assert after({"x": "1"}, [request("patch", "nodes", "b")]) == ["locality/other-nodes-after-a-label"]


def test_an_object_that_is_made_again_and_again():
    loop = [request("delete", "daemonsets", "one"), request("create", "daemonsets", "one", 201)]
    assert judged(Observation(snapshot(), "heal", requests=loop)) == {}
    assert judged(Observation(snapshot(), "heal", requests=loop * 3)) == {"economy/remakes-daemonsets-one": "required"}


def test_a_refused_request_counts_unless_it_is_granted_a_moment_later():
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}}
    refused, granted = request("create", "roles", "x", 403, True), request("create", "roles", "x", 201)
    for requests, names in (([refused], ["consistency/forbidden-create-roles"]), ([refused, granted], [])):
        assert [
            offence.name for offence in offences_in(Series([Observation(snapshot(account), requests=requests)]))
        ] == names


@given(JSON, JSON)
def test_two_objects_differ_exactly_if_their_leaves_do(one, other):
    old, new = (Snapshot({"Kind name": Made("", {"spec": spec})}) for spec in (one, other))
    assert bool(differences(old, new)) == (dict(flattened(one)) != dict(flattened(other)))
    assert differences(old, old) == []


@given(JSON)
def test_no_two_leaves_share_a_path(value):
    paths = [path for path, _ in flattened(value)]
    assert len(paths) == len(set(paths))


def test_an_exception_for_some_inputs_hides_no_other():
    profile = TargetProfile({"meant": [{"offences": ["effect/*"], "inputs": ["one"], "reason": "By design."}]}, {})
    assert profile.why_meant("effect/lost", ["one"]) == "By design."
    assert not profile.why_meant("effect/lost", ["one", "two"]) and not profile.why_meant("effect/lost")


@pytest.mark.parametrize(
    "pool", ["", "-ubuntu22.04-of-default", "-rhel9-of-other", "-6.4.0-150600.23-default-sles15.6"]
)
def test_a_name_is_the_same_for_every_pool(pool):
    assert without_pools(f"nvidia-driver{pool} has an unused volume") == "nvidia-driver has an unused volume"


def test_the_fields_of_a_block_that_cannot_be_switched_on_go_under_its_switch():
    def idle(*path):
        edit = Edit(POLICY, path, "mk000001", tokens=("mk000001",))
        return next(without_effect(Series([Observation(snapshot()), Observation(snapshot(), "input", "", (edit,))])))

    switch, inner = idle("off", "enabled"), [idle("off", "env"), idle("off", "in", "enabled"), idle("off", "in", "key")]
    others = [idle("offer", "env"), idle("one", "env")]
    assert under_idle_switches([switch, *inner, *others]) == {offence.name: switch for offence in inner}
    assert under_idle_switches([idle("one", "enabled"), idle("one", "env")]) == {}  # its pods are there


@pytest.mark.parametrize(("writes", "is_a_loop"), [(2, False), (40, True)])
def test_a_slow_target_is_not_taken_for_one_that_never_rests(writes, is_a_loop):
    requests = [request("update", "daemonsets", "one")] * writes
    found = judged(Observation(snapshot(), "input", "a step", requests=requests, is_at_rest=False))
    assert ("economy/never-at-rest-after-a-step" in found) == is_a_loop


def snapshot_of_the_operator(labels, **spec):
    machine, policy = stored("Node", "one", ""), stored("ClusterPolicy", "main", "") | {"spec": spec}
    machine["metadata"] |= {"creationTimestamp": "", "labels": {f"nvidia.com/{key}": "true" for key in labels}}
    return Snapshotter(profile_of(is_dra_chart=False), [], ["ClusterPolicy"]).take(state_of(machine, policy), True)


def test_a_node_that_is_left_to_bring_its_own_manager_need_not_get_ready():
    for_vgpus = ["gpu.deploy.vgpu-manager"]
    assert snapshot_of_the_operator(for_vgpus, vgpuManager={"enabled": False}).is_held_up
    assert not snapshot_of_the_operator(for_vgpus, vgpuManager={"enabled": True}).is_held_up
    assert not snapshot_of_the_operator(["gpu.deploy.driver"]).is_held_up


@pytest.mark.parametrize(("other", "counts"), [("gpu.deploy.sandbox-validator", False), ("gpu.deploy.driver", True)])
def test_a_label_can_be_volatile_on_some_nodes_only(other, counts):
    without, with_it = snapshot_of_the_operator([other]), snapshot_of_the_operator([other, "mig.config"])
    assert bool([found for found in differences(without, with_it) if found.path]) == counts


@pytest.mark.parametrize(("had_to_converge", "is_an_offence"), [(False, True), (True, False)])
def test_a_heal_must_converge_unless_the_target_was_stuck_already(had_to_converge, is_an_offence):
    stuck = snapshot(unready=("a pod hangs",))
    step = Observation(stuck, "input", "a step", inputs=frozenset("x"), must_converge=had_to_converge)
    offences = judged(step, Observation(stuck, "heal", "its heal"))
    assert offences == ({"validity/never-ready-after-its-heal": "required"} if is_an_offence else {})


def test_a_rollout_that_hangs_is_one_offence_and_a_status_that_lags_another():
    def status(is_ready, **facts):
        made = snapshot(**facts)
        return replace(made, objects={**made.objects, POLICY: Made("", {"status": {"ready": is_ready}})})

    def after(earlier, later):
        return [found.oracle for found in offences_in(Series([Observation(earlier), Observation(later, "heal")]))]

    assert after(status(True), status(False, unready=("a pod hangs",))) == ["validity"]
    assert after(status(False, unready=("it is not ready",)), status(True)) == ["history"]


def test_objects_that_are_named_after_their_resources_uids_stay_apart():
    def titles(*uids):
        objects = []
        for name, uid in zip("ab", uids, strict=True):
            objects += [stored("Domain", name, "team"), stored("ConfigMap", f"settings-{uid}", "team")]
            objects[-2]["metadata"]["uid"] = uid
            objects[-1]["metadata"] |= {"creationTimestamp": "", "ownerReferences": [{"kind": "Domain", "name": name}]}
        snapshotter = Snapshotter(profile_of(is_dra_chart=True), [], ["Domain"])
        return sorted(snapshotter.take(state_of(*objects), awaits_pods=False).objects)

    first, second = (titles(str(uuid.UUID(int=at)), str(uuid.UUID(int=at + 1))) for at in (1, 7))
    assert first == second == ["ConfigMap team/settings-of-a", "ConfigMap team/settings-of-b", "Domain a", "Domain b"]
