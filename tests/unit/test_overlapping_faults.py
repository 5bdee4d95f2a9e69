"""Faults that overlap, ended in any order, on an API in memory."""

import base64
import copy
import itertools
import json
import random
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from conformance import faults
from conformance.clusters.capabilities import Capability
from conformance.faults import hardware, undo
from conformance.invariants.history import History
from conformance.kube.api import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, NODE, SECRET, SERVICE, ApiError, Kind
from conformance.reporting.lanes import chart_of
from conformance.targets.installed.resources import Resource
from conformance.targets.setups import NAMESPACE, Feature
from conformance.timeline.deadlines import Deadlines
from tests.records import state_of, stored
from tests.unit.test_general_checks import merge_patched, random_object

DRIVER = Feature.NVIDIA_DRIVER.kind


class Api:
    def __init__(self):
        self.objects, self._versions = {}, itertools.count(1)
        self.writes_left = float("inf")

    def find(self, kind, namespace="", name=""):
        return copy.deepcopy(self.objects.get((kind.name, namespace, name)))

    def get(self, kind, namespace="", name=""):
        items = [found for key, found in self.objects.items() if key[:2] == (kind.name, namespace)]
        if not (found := self.find(kind, namespace, name) if name else {"items": copy.deepcopy(items)}):
            raise ApiError(404, name)
        return found

    def create(self, kind, namespace, body):
        self._write()
        version = str(next(self._versions))
        name = body["metadata"].get("name") or body["metadata"]["generateName"] + version
        if self.find(kind, namespace, name):
            raise ApiError(409, name)
        made = merge_patched(stored(kind.name, name, namespace), body | {"metadata": {"resourceVersion": version}})
        made["metadata"]["labels"] = body["metadata"].get("labels") or {}
        if text := made.pop("stringData", None):
            made["data"] = {key: base64.b64encode(value.encode()).decode() for key, value in text.items()}
        self.objects[kind.name, namespace, name] = {"type": "Opaque"} | made
        return self.get(kind, namespace, name)

    def patch(self, kind, namespace, name, change):
        self._write()
        self.objects[kind.name, namespace, name] = merge_patched(self.get(kind, namespace, name), change)
        return self.get(kind, namespace, name)

    def delete(self, kind, namespace, name):
        self._write()
        self.objects.pop((kind.name, namespace, name), None)

    def contents(self):
        return {key: found | {"metadata": found["metadata"]["labels"]} for key, found in self.objects.items()}

    def _write(self):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise KeyboardInterrupt


class Timeline:
    keeps_faults, deadlines = False, Deadlines()

    def __init__(self, api):
        self._api, self.entries, self.unused_faults = api, [], {}
        self.given = self.written = self.watch = self.catch_up = lambda *_, **__: None

    @property
    def state(self):
        return state_of(*copy.deepcopy([*self._api.objects.values()]))

    def step(self, _):
        return nullcontext()

    def note(self, entry_type, **fields):
        self.entries.append({"time": len(self.entries), "type": entry_type, **fields})


def installation(spec=None):
    api = Api()
    api.create(DRIVER, "", {"metadata": {"name": "default"}, "spec": spec or {"manager": {"image": "a"}}})
    api.create(SERVICE, NAMESPACE, {"metadata": {"name": "web"}, "spec": spec or {"selector": {"app": "a"}}})
    api.create(NODE, "", {"metadata": {"name": "node", "labels": {"a": "0", "b": "0"}}, "spec": {"taints": []}})
    api.create(SECRET, NAMESPACE, {"metadata": {"name": "licence"}, "data": {"key": "MQ=="}})
    cluster = SimpleNamespace(api=api, nodes=["node"], records_namespace="kube-system", permit=lambda *_: None)
    cluster.capabilities = set(Capability)
    timeline = Timeline(api)
    driver = Resource(Feature.NVIDIA_DRIVER, cluster, timeline)
    return SimpleNamespace(cluster=cluster, timeline=timeline, driver=driver, api=api)


def random_change(chance):
    return random_object(chance, 2) | dict.fromkeys(chance.sample("abcd", chance.randint(0, 1)))


def random_labels(chance):
    return {key: chance.choice(["1", "2", None]) for key in chance.sample("abc", 2)}


EDITS = {
    "spec": lambda operator, chance: faults.SpecEdit(operator.driver, random_change(chance), "edit"),
    "resource": lambda operator, chance: faults.EditedObject(
        operator, DRIVER, "default", {"spec": random_change(chance)}
    ),
    "service": lambda operator, chance: faults.EditedObject(operator, SERVICE, "web", {"spec": random_change(chance)}),
    "labels": lambda operator, chance: faults.RelabelledNode(operator, random_labels(chance)),
    "inert": lambda operator, _: faults.InertNodeLabel(operator),
    "taint": lambda operator, _: faults.TaintedNode(operator),
}


def with_edits(seed, chosen):
    """Of five random edits, those with the chosen numbers are in force."""
    chance = random.Random(seed)
    operator, sorts = installation(random_object(chance)), chance.choices([*EDITS], k=2)
    edits = [EDITS[chance.choice(sorts)](operator, chance) for _ in range(5)]
    return operator, [edits[number].__enter__() for number in chosen]


def without_records(operator):
    return {key: found for key, found in operator.api.contents().items() if key[1] != "kube-system"}


@pytest.mark.parametrize("seed", range(60))
def test_after_each_end_the_cluster_is_as_the_remaining_faults_alone_make_it(seed):
    operator, edits = with_edits(seed, remaining := [*range(5)])
    for number in random.Random(seed).sample(remaining, 5):
        edits[number].end()
        remaining.remove(number)
        assert without_records(operator) == without_records(with_edits(seed, remaining)[0])
    assert not undo.records_in(operator.api, "kube-system")


@pytest.mark.parametrize("seed", range(60))
def test_recover_restores_everything_wherever_the_ending_was_cut_off(seed):
    (operator, edits), chance = with_edits(seed, range(5)), random.Random(seed)
    chance.shuffle(edits)
    operator.api.writes_left = chance.randrange(5)
    with pytest.raises(KeyboardInterrupt):
        for edit in edits:
            edit.end()
    operator.api.writes_left = float("inf")
    undo.recover(operator.cluster)
    assert operator.api.contents() == with_edits(seed, [])[0].api.contents()
    for edit in edits:
        edit.end()
    assert operator.api.contents() == with_edits(seed, [])[0].api.contents()


def supplied(operator):
    fault = faults.MissingSecret(operator.driver, "new").__enter__()
    fault.supply()
    return fault


PAIRS = {
    "an edit and a deletion": (
        lambda operator: faults.SpecEdit(operator.driver, {"manager": {"image": "b"}}, "edit").__enter__(),
        lambda operator: faults.DeletedObject(operator, DRIVER, "default"),
    ),
    "a new object and its edit": (
        lambda operator: faults.ExtraDriver(operator, "more", {}).__enter__(),
        lambda operator: faults.SpecEdit(
            Resource(Feature.NVIDIA_DRIVER, operator.cluster, operator.timeline, "more"), {"a": 1}, "edit"
        ),
    ),
    "a new object and its deletion": (
        lambda operator: faults.ExtraDriver(operator, "more", {}).__enter__(),
        lambda operator: faults.DeletedObject(operator, DRIVER, "more"),
    ),
    "a deletion and a namesake": (
        lambda operator: faults.DeletedObject(operator, DRIVER, "default").__enter__(),
        lambda operator: faults.ExtraDriver(operator, "default", {}),
    ),
    "a supplied Secret and its deletion": (supplied, lambda operator: faults.DeletedSecret(operator.driver, "new")),
    "a deleted Secret that is then missing": (
        lambda operator: faults.DeletedSecret(operator.driver, "licence").__enter__(),
        lambda operator: faults.MissingSecret(operator.driver, "licence"),
    ),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("pair", PAIRS)
def test_faults_that_make_or_delete_one_object_leave_it_as_it_was(pair, order):
    operator, (first, second) = installation(), PAIRS[pair]
    for fault in [first(operator), second(operator).__enter__()][::order]:
        fault.end()
    assert operator.api.contents() == installation().api.contents()


def test_each_revoked_permission_returns_when_its_own_fault_ends():
    operator, pods = installation(), Kind("Pod", "v1", "pods")
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}]
    binding = {"roleRef": {"kind": "ClusterRole", "name": "a"}, "subjects": [{"namespace": NAMESPACE, "name": "a"}]}
    operator.api.create(CLUSTER_ROLE, "", {"metadata": {"name": "a"}, "rules": rules})
    operator.api.create(CLUSTER_ROLE_BINDING, "", {"metadata": {"name": "a"}, **binding})
    operand = SimpleNamespace(accounts=["a"], title="it", **vars(operator))

    def verbs():
        return [verb for rule in operator.api.get(CLUSTER_ROLE, "", "a")["rules"] for verb in rule["verbs"]]

    first, second = (faults.RevokedPermission(operand, verb, pods) for verb in ("get", "list"))
    with first, second:
        assert verbs() == ["watch"]
        first.end()
        assert verbs() == ["get", "watch"]
    assert verbs() == ["get", "list", "watch"]


@pytest.mark.parametrize(("ended", "left"), [(0, "set slow 9"), (1, "set slow 4")])
def test_a_setting_of_the_nodes_stays_until_its_last_fault_ends(monkeypatch, ended, left):
    operator, commands = installation(), []
    for module in (hardware, undo):
        monkeypatch.setattr(module, "control_kernel", lambda _, __, command: commands.append(command))
    with faults.SlowDriver(operator, 4) as first, faults.SlowDriver(operator, 9) as second:
        (first, second)[ended].end()
        assert commands[-1] == left
    assert commands[-1] == "set slow"


def test_a_taint_that_no_fault_made_stays():
    operator, taints = installation(), [{"key": "maintenance", "effect": "NoSchedule"}]
    operator.api.patch(NODE, "", "node", {"spec": {"taints": taints}})
    with faults.TaintedNode(operator):
        pass
    assert operator.api.get(NODE, "", "node")["spec"]["taints"] == taints


@pytest.mark.parametrize("order", [1, -1])
def test_records_that_do_not_say_what_was_applied_are_undone_in_any_order(order):
    """As released versions and users' own faults write them."""
    operator, records = installation(), []
    for key in ("one", "two"):
        spec = operator.driver.spec(operator.timeline.state)
        steps = [
            undo.restore_spec(DRIVER, "default", spec, ["manager"]),
            undo.patch_object(
                SERVICE, NAMESPACE, "web", {"spec": {"selector": {"app": "a" if key == "one" else "one"}}}
            ),
            undo.remove_label("node", key),
        ]
        records.append(undo.save_record(operator.cluster, key, steps))
        operator.driver.edit({"manager": {key: 1}})
        operator.api.patch(SERVICE, NAMESPACE, "web", {"spec": {"selector": {"app": key}}})
        operator.api.patch(NODE, "", "node", {"metadata": {"labels": {key: "1"}}})
    assert json.loads(base64.b64decode(records[0]["data"]["record"]))["format"] == 1
    assert [undo.undo(operator.cluster, record) for record in records[::order]] == ["one", "two"][::order]
    assert operator.api.contents() == installation().api.contents()


class Excuse(faults.Fault):
    def __init__(self, operator, suspends):
        super().__init__(operator.cluster, operator.timeline, "one title")
        self.suspends = (suspends,)

    def apply(self):
        return None


def test_faults_with_one_title_keep_their_own_times():
    operator = installation()
    with Excuse(operator, "a") as first, Excuse(operator, "b"):
        first.end()
    history = History(operator.timeline.entries)
    assert (history.suspensions("a"), history.suspensions("b")) == ([(0, 2)], [(1, 3)])
    lanes = chart_of(operator.timeline.entries).lanes
    spans = {lane.name: [(span.start, span.end) for span in lane.spans] for lane in lanes}
    assert spans == {"one title": [(0, 2)], "one title (2)": [(1, 3)]}


def test_without_ids_an_end_is_that_of_the_latest_fault_with_its_title():
    operator = installation()
    with Excuse(operator, "a"), Excuse(operator, "b"):
        pass
    history = History([{key: entry[key] for key in entry.keys() - {"id"}} for entry in operator.timeline.entries])
    assert (history.suspensions("a"), history.suspensions("b")) == ([(0, 3)], [(1, 2)])


def test_a_supplied_secret_ends_its_fault_once():
    operator = installation()
    supplied(operator).end()
    assert [entry["phase"] for entry in operator.timeline.entries] == ["begin", "end"]


def test_a_fault_that_is_made_but_never_entered_is_noticed():
    operator = installation()
    faults.InertNodeLabel(operator)
    for _ in range(20):  # one of which would get the address of the first
        with faults.InertNodeLabel(operator):
            pass
    assert [*operator.timeline.unused_faults.values()] == ["an inert node label causes a reconcile"]
