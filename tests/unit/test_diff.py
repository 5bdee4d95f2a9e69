"""`diff` and `summary`, on saved states."""

import copy
import json
import random
import re
from dataclasses import replace

import pytest
import yaml

from conformance.cli.main import main
from conformance.oracles.snapshots import Made, Snapshot
from conformance.reporting.diff.comparison import Diff
from conformance.reporting.diff.facts import FactFinder
from conformance.reporting.diff.output import as_markdown, as_page
from conformance.reporting.diff.states import RESTLESS, SavedState, StateWriter, read_states
from conformance.reporting.own_files import STATES
from conformance.reporting.results import Decision, Result, Run
from conformance.reporting.run_folder import RunFolder
from tests.support import ROOT

WORKLOAD = """
kind: DaemonSet
metadata: {labels: {helm.sh/chart: chart-1.0.0}}
spec:
  selector: {matchLabels: {app: one}}
  template:
    spec:
      initContainers: [{name: first, args: [a, b]}, {name: second}]
      containers:
      - name: main
        command: [sh, -c, "set -e\\nstart\\nwait"]
        env: [{name: LEVEL, value: "1"}, {name: CONFIG_DIGEST, value: "123"}]
"""
ROLE = "{kind: Role, rules: [{apiGroups: ['', apps], resources: [pods], verbs: [get, list]}]}"
OBJECTS = {"DaemonSet exporter": WORKLOAD, "DaemonSet nvidia-driver-daemonset": WORKLOAD, "Role reader": ROLE}


def state(name, objects=OBJECTS, requests=(), noise=(), **replacements):
    texts = {
        title: text.replace(*replacements.get(title.split()[-1].split("-")[0], ("", "")))
        for title, text in objects.items()
    }
    snapshot = Snapshot({title: Made(title, yaml.safe_load(text)) for title, text in texts.items()})
    return SavedState(name, name, FactFinder(str, []).of_snapshot(snapshot, None), requests, noise)


def saved(folder, *states, verdict="passed", product="gpu-operator"):
    out = RunFolder(folder)
    writer = StateWriter(out.evidence("case") / STATES)
    for one in states:
        writer.add(one)
    results = [Result("case", "required", verdict, started=1.0), Result("other", "required", "passed")]
    out.settle(Run({"name": product}, {}, results, gate=Decision("passed")))
    return folder


@pytest.fixture
def diff(tmp_path, capsys):
    def compare(old, new, *options, command="diff", **of_the_new):
        folders = saved(tmp_path / "a", *old), saved(tmp_path / "b", *new, **of_the_new)
        status = main([command, *map(str, folders), *map(str, options)])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return compare


@pytest.mark.parametrize(
    ("change", "section", "summary"),
    [
        ({"reader": ("get, list", "get, delete, list")}, "rights", "may now delete pods, pods.apps"),
        ({"reader": ("'', apps", "apps")}, "rights", "may no longer get/list pods"),
        (
            {"exporter": ("app: one", "app: two")},
            "selectors",
            'changed spec.selector.matchLabels.app from "one" to "two"',
        ),
        ({"nvidia": ('"1"', '"2"')}, "driver", 'changed containers.env[LEVEL].value from "1" to "2"'),
        ({"exporter": ('{name: LEVEL, value: "1"}, ', "")}, "workloads", 'removed containers.env[LEVEL]: value="1"'),
        (
            {"exporter": ("[a, b]", "[new, a, b]")},
            "workloads",
            'changed initContainers.args from ["a", "b"] to ["new", "a", "b"]',
        ),
        (
            {"exporter": ("{name: second}", "{name: second}, {name: third, args: [c]}")},
            "workloads",
            'added initContainers[third]: args=["c"]',
        ),
        ({"exporter": ("start", "begin")}, "workloads", "changed containers.command"),
    ],
)
def test_a_change_is_listed_once_with_the_inputs_that_show_it(diff, change, section, summary):
    old, new = [state(name) for name in "abc"], [state("a", **change), state("b"), state("c", **change)]
    status, printed = diff(old, new, "--json")
    (found,) = json.loads(printed)["changes"]
    assert (status, found["section"], found["summary"], found["inputs"]) == (1, section, summary, ["a", "c"])


def test_one_change_of_several_workloads_is_one_and_the_driver_comes_first(diff):
    objects, change = OBJECTS | {"DaemonSet plugin": WORKLOAD}, ('"1"', '"2"')
    printed = diff(
        [state("a", objects)], [state("a", objects, exporter=change, plugin=change, nvidia=change)], "--json"
    )[1]
    assert [found["objects"] for found in json.loads(printed)["changes"]] == [
        ["DaemonSet nvidia-driver-daemonset (main)"],
        ["DaemonSet exporter (main)", "DaemonSet plugin (main)"],
    ]


@pytest.mark.parametrize(
    "new",
    [
        [state("a", exporter=("1.0.0", "2.0.0"), nvidia=("123", "456"), reader=("get, list", "list, get"))],
        [state("a", exporter=("one", "two")), state("a")],
        [state("a", exporter=("one", "two"), noise=["DaemonSet exporter spec.selector.matchLabels.app"])],
        [state("a", requests=["delete pods"]), state("only here", exporter=("one", "two"))],
    ],
    ids=[
        "versions, digests and order",
        "it differs within one run",
        "it is known noise",
        "one request and another input",
    ],
)
def test_noise_is_no_change(diff, new):
    status, printed = diff([state("a")], new)
    assert (status, printed.startswith("No change")) == (0, True)


def test_a_new_kind_of_request_is_a_change(diff):
    new = [state(name, requests=["delete pods"]) for name in "ab"]
    assert "now makes the request delete pods" in diff([state(name) for name in "ab"], new)[1]


def test_a_build_that_does_not_install_has_changed(diff):
    status, printed = diff([state("a")], [], verdict="failed")
    assert (status, "no longer comes to rest" in printed) == (1, True)


def test_an_install_that_never_came_to_rest_is_compared_only_with_one_that_did(diff):
    broken = replace(state("a", reader=("get, list", "get")), input=RESTLESS)
    _, printed = diff([state("a")], [broken], verdict="failed")
    assert "no longer comes to rest" in printed and "may no longer list" in printed
    status, printed = diff([replace(state("a"), input=RESTLESS)], [broken], verdict="failed")
    assert (status, "no input in common" in printed) == (2, True)


@pytest.mark.parametrize(
    ("new", "product", "complaint"), [("b", "gpu-operator", "no input in common"), ("a", "dra-driver", "of one target")]
)
def test_runs_with_nothing_in_common_are_refused(diff, new, product, complaint):
    status, printed = diff([state("a")], [state(new)], product=product)
    assert (status, complaint in printed) == (2, True)


def test_an_accepted_change_passes_but_no_other_in_its_place(diff, tmp_path):
    old, meant, other = [state("a")], *([state("a", exporter=("one", name))] for name in ("two", "three"))
    accepted = tmp_path / "accepted.yaml"
    accepted.write_text(
        f"accepted:\n  {json.loads(diff(old, meant, '--json')[1])['changes'][0]['id']}: It was renamed."
    )
    assert [diff(old, new, "--accept", accepted)[0] for new in (meant, other)] == [0, 1]
    accepted.write_text("accepted: {selectors/*: }")
    assert "gives no reason" in diff(old, meant, "--accept", accepted)[1]


def test_the_summary_gates_on_new_failures_and_on_changes_only_with_a_file(diff, tmp_path, capsys):
    old, new, accepted = [state("a")], [state("a", exporter=("one", "two"))], tmp_path / "accepted.yaml"
    accepted.write_text("format: 1")
    status, printed = diff(old, new, "--page", command="summary")
    assert (status, "Gate passed" in printed, "### Selectors" in printed) == (0, True, True)
    assert "Selectors" in (tmp_path / "b/diff.html").read_text()
    assert diff(old, new, "--accept", accepted, command="summary")[0] == 1
    assert diff(old, old, command="summary", verdict="failed")[0] == 1
    assert main(["summary", str(tmp_path / "absent"), str(tmp_path / "a")]) == 0
    assert "no baseline yet" in capsys.readouterr().out


def test_text_from_the_cluster_stays_text(tmp_path):
    hostile = "<img src=x> `` [a](b) @all"
    new = state(
        hostile,
        OBJECTS | {f"Role {hostile}": ROLE},
        exporter=("start", f"```\\n{hostile}"),
        nvidia=('"1"', f'"{hostile}"'),
    )
    found = Diff.of(saved(tmp_path / "a", state(hostile), state("b")), saved(tmp_path / "b", new, state("b")))
    assert "<img" not in "".join(as_page(found))
    outside_code = re.sub(r"(?s)(`+)(?!`).*?(?<!`)\1(?!`)", "", "\n".join(as_markdown(found)))
    assert "img" in outside_code and not re.search(r"<img|\]\(|@", outside_code)


def mutated(content, chance):
    content = inner = copy.deepcopy(content)
    while True:
        key = chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        if not (isinstance(inner[key], dict | list) and chance.random() < 0.9):
            break
        inner = inner[key]
    if isinstance(inner[key], str) and chance.random() < 0.5:
        inner[key] += "x"
    else:
        del inner[key]
    return content


@pytest.mark.parametrize("seed", range(25))
def test_states_are_read_back_and_any_mutation_shows(seed, tmp_path):
    chance = random.Random(seed)
    sound = yaml.safe_load(WORKLOAD.replace("helm.sh/chart", "team").replace("DIGEST", "FILE").replace("initC", "c0"))
    states = [state(str(number), {"Service a": json.dumps(mutated(sound, chance))}) for number in range(8)]
    old = saved(tmp_path / "a", *(state(one.input, {"Service a": json.dumps(sound)}) for one in states))
    new = saved(tmp_path / "b", *states)
    assert [one.facts for one in read_states(new / "scenarios/case" / STATES)] == [one.facts for one in states]
    assert {name for change in Diff.of(old, new).changes for name in change.inputs} == {one.input for one in states}


@pytest.mark.parametrize(("content", "complaint"), [(b'{"format": 2}\n', "upgrade"), (b"[1]\n", "damaged")])
def test_a_file_that_is_not_ours_is_refused(tmp_path, capsys, content, complaint):
    folder = saved(tmp_path, state("a"))
    (folder / "scenarios/case" / STATES).write_bytes(content)
    assert (main(["diff", str(folder), str(folder)]), complaint in capsys.readouterr().err) == (2, True)


def test_the_action_hands_its_inputs_to_the_shell_only_as_variables():
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts and not any("${{" in script for script in scripts)
