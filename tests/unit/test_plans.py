"""Operations as data, and the plans that list them."""

import inspect
import json
import random
from dataclasses import asdict

import pytest

from conformance import faults
from conformance.chaos import actions
from conformance.clusters.pools import NodePool
from conformance.config.plans import Expect, Heal, Wait, read_plan
from conformance.errors import UsageError
from conformance.faults.operations import Operation, definitions
from tests.cluster.operation_scenarios import GROUPS
from tests.support import ROOT, command

EXAMPLES = {name: parameters for group in GROUPS.values() for name, parameters in group.items()}
PLAN = """\
setup: nvidia-driver
gpus: 2
steps:
  - lose-gpu: {gpu: 1}
  - wait: 5
  - heal: lose-gpu
  - expect: ready
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "plan.yaml").write_bytes(text.encode(encoding))
        return read_plan(tmp_path / "plan.yaml")

    return read


def test_every_fault_is_an_operation_an_action_and_a_row_of_the_manual():
    defined = {definition.fault.__name__ for definition in definitions().values()}
    assert set(faults.__all__) - defined == {"Fault", "Operation"}
    listed, manual = json.loads(command("inject", "--list", "--json").stdout), (ROOT / "docs/operations.md").read_text()
    assert [each["name"] for each in listed] == list(definitions()) == sorted(EXAMPLES)
    for each in listed:
        action = getattr(actions, each["name"].replace("-", "_"))
        assert list(inspect.signature(action).parameters) == [parameter["name"] for parameter in each["parameters"]]
        assert each["description"] and f"`{each['name']}" in manual


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_operation_survives_json(name):
    operation = Operation(name, EXAMPLES[name])
    assert Operation(**json.loads(json.dumps(asdict(operation)))) == operation


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(PLAN, "utf-8"), (PLAN.replace("\n", "\r\n"), "utf-8-sig"), (PLAN.replace("lose-gpu", "lose_gpu"), "utf-16")],
)
def test_a_plan_reads_the_same_however_it_was_saved(read, text, encoding):
    plan = read(text, encoding)
    assert plan.steps == (Operation("lose-gpu", {"gpu": 1}), Wait(5), Heal("lose-gpu"), Expect("ready"))
    assert plan.setup.gpus == 2


@pytest.mark.parametrize(
    ("right", "wrong", "line", "remedy"),
    [
        ("setup:", "setpu:", 1, "did you mean setup"),
        ("nvidia-driver", "nvidia-drivr", 1, "did you mean nvidia-driver"),
        ("gpus: 2", "gpus: many", 2, "a number from 1 to"),
        ("gpus: 2", "pools: {count: 2}", 2, "with a dash"),
        ("gpus: 2", "pools:\n- count: 1\n  sytem: rhel", 4, "did you mean system"),
        ("gpus: 2", "pools:\n- {}\n- count: 0", 4, "from 1 to 16"),
        ("gpus: 2", "pools:\n- taints: [dedicated]", 3, "research:NoSchedule"),
        ("gpus: 2", "pools:\n- labels: {a b: c}", 3, "team: research"),
        ("gpus: 2", "pools:\n- kernel: 6.8+", 3, "value of a label"),
        ("gpus: 2", "pools: [{gpus: 0}]", 2, "add a pool with GPUs"),
        ("gpus: 2", "nodes: 1\npools: [{count: 2}]", 3, "leave out `nodes`"),
        ("gpus: 2", "pools: [{gpus: 2}, {gpus: 1}]", 4, "count from 0"),
        ("gpus: 2", "format: 2", 2, "upgrade gpu-conformance"),
        ("- lose-gpu:", "- loose-gpu:", 4, "did you mean lose-gpu"),
        ("{gpu: 1}", "{gpus: 1}", 4, "did you mean gpu"),
        ("{gpu: 1}", "{gpu: first}", 4, "must be a whole number"),
        ("{gpu: 1}", "{gpu: 2}", 4, "count from 0"),
        (" {gpu: 1}", "\n    gpu: 1", 4, "indent its parameters"),
        ("lose-gpu: {gpu: 1}", "delete-pod", 4, "needs the parameter operand"),
        ("lose-gpu: {gpu: 1}", "delete-pod: {operand: it}", 4, "one of controller, driver"),
        ("lose-gpu: {gpu: 1}", "collide-ports", 4, "choose another setup"),
        ("wait: 5", "wait: 5s", 5, "wait: 10"),
        ("heal: lose-gpu", "heal: add-node", 6, "nothing to heal"),
        ("expect: ready", "expect: fine", 7, "ready, not-ready"),
    ],
)
def test_a_wrong_plan_gets_its_line_and_the_remedy(read, right, wrong, line, remedy):
    with pytest.raises(UsageError, match=rf"plan\.yaml\D+{line}: .*{remedy}"):
        read(PLAN.replace(right, wrong, 1))


def test_a_plan_has_node_pools(read):
    pool = "{count: 2, version: 24.10, labels: {spot: true}, taints: ['a=b:NoSchedule']}"
    assert read(f"pools: [{pool}, {{gpus: 0}}]\n{PLAN}").setup.pools == (
        NodePool(2, version="24.10", labels=("spot=true",), taints=("a=b:NoSchedule",)),
        NodePool(gpus=0),
    )


def test_a_damaged_plan_is_read_or_refused_and_never_crashes(read):
    chance, outcomes = random.Random(14), set()
    litter = ["", "null", "[]", "{}", "[1]", "{a: b}", "-1", "1.5", "true", "2026-01-01", "heal", ".nan", "? [a]"]
    words = PLAN.replace("{", "{ ").replace("}", " }").replace(":", " :").replace("\n", " \n").split(" ")
    for _ in range(400):
        damaged = words[:]
        damaged[chance.choice([at for at, word in enumerate(words) if word.strip()])] = chance.choice(litter)
        try:
            outcomes.add(bool(read(" ".join(damaged)).operations))
        except UsageError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_wrong_plan_starts_no_cluster(tmp_path):
    (tmp_path / "plan.yaml").write_text("steps:\n  - wait: 1\n")
    for name in ("run", "up"):
        done = command(name, "plan.yaml", "--target=reference", cwd=tmp_path)
        assert (done.returncode, "no step changes anything" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "inject --list"),
        (["lose-gpus"], "did you mean lose-gpu"),
        (["lose-gpu", "1"], "NAME=VALUE"),
        (["relabel-node", "labels={"], "no valid YAML"),
        (["lose-gpu", "gpu=1"], "gpu-conformance up"),
    ],
)
def test_inject_says_what_is_wrong(tmp_path, monkeypatch, arguments, remedy):
    monkeypatch.setenv("GPU_CONFORMANCE_STATE", str(tmp_path))
    done = command("inject", *arguments)
    assert (done.returncode, remedy in done.stderr) == (2, True), done.stderr
