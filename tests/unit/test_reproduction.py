"""The commands of a bug report do what the case did, and its excerpts show the window of the failure."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance import faults
from conformance.faults.arguments import OPERAND_NAMES
from conformance.faults.flapping import FlappingNodeLabel
from conformance.faults.operations import Operation
from conformance.faults.undo import delete_object, roll_back_release
from conformance.invariants.history import moment_of
from conformance.kube.api import CONFIG_MAP, SERVICE
from conformance.reporting import commands
from conformance.reporting.excerpts import log_lines, object_changes
from conformance.reporting.failing_moment import until_failure
from conformance.reporting.lanes import after_setup
from conformance.reporting.reproduction import reproduction_of
from conformance.reporting.results import Result
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.operand import Operand
from conformance.targets.setups import CLUSTER_POLICY, NAMESPACE
from conformance.timeline.reading import read_timeline
from tests.records import changed, container, driver_resource, pod, stored
from tests.support import ROOT
from tests.unit.test_overlapping_faults import installation
from tests.unit.test_real_timelines import CATCHES, offences

START = {"time": 0, "type": "start", "namespace": NAMESPACE}
IN_OURS = f"kubectl --namespace {NAMESPACE}"


def step(at, title):
    return {"time": at, "type": "step", "title": title}


def fault(at, phase, *undo, **fields):
    return {"time": at, "type": "fault", "phase": phase, "id": "a", "title": "it", "undo": list(undo), **fields}


def driver(**spec):
    return driver_resource("ready") | {"spec": spec}


def steps_of(*entries):
    return reproduction_of([START, *entries], after_setup([START, *entries])).steps


def commands_of(*entries):
    return [line for line in steps_of(*entries) if not line.startswith(("#", "sleep"))]


def test_edits_secrets_and_waits_come_in_their_order_and_the_setup_is_left_out():
    secret = stored("Secret", "env", NAMESPACE, data={"KEY": "[redacted]"})
    made = '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "env"}, "stringData": {"KEY": "anything"}}'
    assert steps_of(
        step(0, "Install the chart"),
        changed(driver(old=1), 1, "ADDED"),
        {"time": 10, "type": "pace"},
        changed(driver(secretEnv="env"), 10),
        step(10, "Within 30 s: it complains"),
        changed(pod("of-the-target", container()), 11, "ADDED"),
        step(14, "Create the Secret env"),
        changed(secret, 14, "ADDED"),
        changed(secret, 14.1, "DELETED"),
    ) == [
        """kubectl patch NVIDIADriver default --type merge --patch '{"spec": {"old": null, "secretEnv": "env"}}'""",
        "# Expect within 30 s: it complains",
        "sleep 5",
        "# Create the Secret env",
        f"printf %s '{made}' | {IN_OURS} create --filename -",
        f"{IN_OURS} delete Secret env --wait=false",
    ]


def operand(operator, title="the hostengine"):
    operator.cluster.namespace = NAMESPACE
    found = Operand(title, {"app": "dcgm"}, operator.cluster, operator.timeline)
    found.pods, found.is_replaced = lambda _: [], lambda: None
    return found


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            lambda operator: faults.RelabelledNode(operator, {"a": "1", "b": None}),
            ["kubectl label node node --overwrite a=1 b-", "kubectl label node node --overwrite a=0 b=0"],
        ),
        (
            lambda operator: faults.TaintedNode(operator, "k"),
            ["kubectl taint node node k:NoSchedule", "kubectl taint node node k:NoSchedule-"],
        ),
        (
            lambda operator: faults.EditedObject(operator, SERVICE, "web", {"spec": {"a": 1}}),
            [f"""{IN_OURS} patch Service web --type merge --patch '{{"spec": {{"a": {a}}}}}'""" for a in (1, "null")],
        ),
        (
            lambda operator: faults.DeletedObject(operator, SERVICE, "web"),
            [f"{IN_OURS} delete Service web --wait=false"],
        ),
        (
            lambda operator: faults.DeletedPod(operand(operator)),
            [f"{IN_OURS} delete pod --selector app=dcgm --wait=false"],
        ),
        (
            lambda operator: faults.TerminatedContainer(operand(operator)),
            ["gpu-conformance inject terminate-container operand=hostengine"],
        ),
        (
            lambda operator: FlappingNodeLabel(operator, "a", times=2),
            ["gpu-conformance inject flap-node-label label=a times=2", "gpu-conformance recover"],
        ),
    ],
)
def test_a_fault_and_its_end_become_commands(make, expected):
    operator = installation()
    with make(operator):
        pass
    entries = json.loads(json.dumps(operator.timeline.entries))
    assert commands_of(*entries) == expected


def test_what_a_fault_notes_is_a_valid_operation():
    operator = installation()
    with faults.TerminatedContainer(operand(operator, "the operator")), faults.TaintedNode(operator, node=0):
        begun = [Operation(entry["operation"], entry["parameters"]) for entry in operator.timeline.entries]
    assert begun == [Operation("terminate-container", {"operand": "controller"}), Operation("taint-node", {"node": 0})]


def test_every_operand_is_noted_by_the_name_that_inject_knows():
    cluster = SimpleNamespace(nodes=["node"], namespace=NAMESPACE, is_own=False)
    operator = Installation(CLUSTER_POLICY, cluster, SimpleNamespace())
    assert {operator.operand(name).title: name for name in OPERAND_NAMES.values()} == OPERAND_NAMES


def test_an_object_of_an_unwatched_kind_is_created_from_its_manifest():
    manifest, undo = {"kind": "ConfigMap", "metadata": {"name": "a"}}, delete_object(CONFIG_MAP, NAMESPACE, "a")
    begin = fault(1, "begin", undo, operation="create-object", parameters={"manifest": manifest})
    assert commands_of(begin, fault(2, "end")) == [
        commands.create(manifest, NAMESPACE),
        f"{IN_OURS} delete ConfigMap a",
    ]


def test_what_helm_changes_is_not_patched_as_well():
    assert commands_of(
        changed(driver(), 0, "EXISTING"),
        fault(1, "begin", roll_back_release(1), operation="helm-upgrade", parameters={"values": {"a": 1}}),
        step(1, "Upgrade the release with other a"),
        {"time": 1, "type": "input"},
        changed(driver(a=1), 2),
        step(3, "End of fault: it"),
        changed(driver(), 4),
        fault(5, "end"),
    ) == [*commands.install({"a": 1}), commands.ROLL_BACK]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text() | st.sampled_from(["'; echo x #", "$(echo x)`echo y`", "a\necho x", "\\n\\\\"]))
def test_a_shell_hands_any_text_on_as_it_is(text):
    entries = [changed(driver(), 0, "EXISTING"), step(0, text), changed(driver(key=text), 0)]
    script = [
        'kubectl() { for last; do :; done; if [ "$last" = - ]; then cat; else printf %s "$last"; fi; echo; }',
        *steps_of(*entries),
        commands.create({"key": text}),
    ]
    printed = subprocess.run(["sh", "-c", "\n".join(script)], capture_output=True, text=True, check=True).stdout
    assert list(map(json.loads, printed.splitlines())) == [{"spec": {"key": text}}, {"key": text}]


def test_the_logs_are_those_of_the_window_and_a_complaint_outlasts_chatter():
    chatter = [f"1970-01-01T00:00:20.123456789Z {'busy ' * count}" for count in range(1, 50)]
    lines = ["==== main", "1970-01-01T00:00:01Z early error", "1970-01-01T00:00:11Z an error", *chatter]
    shown = log_lines({"operator": "\n".join([*lines, "1970-01-01T00:00:40Z late error"])}, [], 10, 30).splitlines()
    assert (shown[0], shown[-1], len(shown)) == ("00:00:11 operator: an error", "… and 43 more", 8)


def test_the_change_leaves_out_what_came_before_and_what_only_got_a_new_version():
    entries = [changed(driver(a=0), 0), changed(driver(a=1), 1), changed(driver(a=2), 5)]
    entries += [changed(stored("Node", "n", spec={}), at) for at in (1, 6)]
    changes = [line for line in object_changes(entries, 5).splitlines() if line[0] != " "]
    assert changes == ["@@ NVIDIADriver default @@", "-  a: 1", "+  a: 2"]


@pytest.mark.parametrize("bug", CATCHES)
def test_a_real_offence_has_its_moment_and_its_steps_stop_there(bug):
    entries, (invariant, name, _) = read_timeline(ROOT / f"tests/timelines/{bug}-before.jsonl"), CATCHES[bug]
    begin, end = offences(bug, "before")[name].span
    cut = until_failure(entries, Result(f"invariant/{invariant}/{name}", "required", "failed"))
    assert begin <= cut[-1]["time"] <= end and max(map(moment_of, cut)) == cut[-1]["time"]
