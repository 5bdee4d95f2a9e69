"""The chart strategy passes a sound chart, and names each mistake that is put into it."""

import json
import os
import shlex
import subprocess

import pytest

from conformance.explorer.chart import explore_chart, helm_steps, judge_renders
from conformance.explorer.chart.checkout import ungrantable_rights
from conformance.programs.catalog import helm
from conformance.targets.profile import TargetProfile
from conformance.targets.target import Target

PROFILE = TargetProfile({}, {})
TEXT = {"type": "string"}
BLOCK = {"properties": {"version": TEXT, "args": {"type": "array", "items": TEXT}, "strict": {"type": "boolean"}}}
SCHEMA = {"properties": {"spec": {"properties": {"left": BLOCK, "right": BLOCK}}}}
DEFINITION = {
    "metadata": {"name": "widgets.example.com"},
    "spec": {"names": {"kind": "Widget"}, "versions": [{"storage": True, "schema": {"openAPIV3Schema": SCHEMA}}]},
}
VALUES = """
left: {version: v1, args: [], strict: true}
right: {version: v1, strict: true}
agent: {tolerations: [], labels: {}}
"""
PASSING = """
  SIDE:
    version: {{ .Values.SIDE.version | quote }}
    strict: {{ .Values.SIDE.strict }}
    {{- if .Values.SIDE.args }}
    args: {{ toJson .Values.SIDE.args }}
    {{- end }}"""
JOB = """
---
apiVersion: batch/v1
kind: Job
metadata:
  name: TITLE
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.agent.labels }}
spec:
  template:
    spec:
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers: [{name: main, image: "example.com/agent:1"}]"""
SOUND = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: widget}\nspec:"
SOUND += "".join(PASSING.replace("SIDE", side) for side in ("left", "right"))
SOUND += "".join(JOB.replace("TITLE", title) for title in ("first", "second"))
WITHOUT_A_BLOCK = "validity/chart-crashes-without-a-block"


def target_with(folder, template):
    files = {
        "Chart.yaml": "{apiVersion: v2, name: widgets, version: 1.0.0}",
        "values.yaml": VALUES,
        "crds/widgets.yaml": json.dumps(DEFINITION),
        "templates/all.yaml": template,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    return Target("widgets", folder, {}, {}, {})


def explored(target):
    return explore_chart(target, PROFILE, None, lambda _: None)


def test_a_sound_chart_only_needs_its_blocks(tmp_path):
    report = explored(target_with(tmp_path, SOUND))
    assert [(found.offence.name, found.offence.level, found.offence.inputs) for found in report.findings] == [
        (WITHOUT_A_BLOCK, "advisory", ("agent", "left", "right"))
    ]
    assert {covered.outcome for covered in report.coverage} == {"effect"}
    assert "right.args" in [covered.name for covered in report.coverage]


def test_each_mistake_is_named_shrunk_and_replayed(tmp_path):
    template = SOUND
    for old, new in [
        ("left.version | quote", "left.version"),
        ("left.strict", "left.strict | default true"),
        ("toJson .Values.right.args", "toJson .Values.left.args"),
        ("    strict: {{ .Values.right.strict }}\n", ""),
        ("      tolerations: {{ toJson .Values.agent.tolerations }}\n", ""),
        ("{{ .Release.Namespace }}", "gpu-operator"),
        ("  name: second\n", "  name: second\n  name: second\n"),
    ]:
        template = template.replace(old, new, 1)
    target = target_with(tmp_path, template)
    findings = {found.offence.name: found for found in explored(target).findings}
    assert set(findings) >= {
        "validity/widget-left-version-has-a-wrong-type",
        "effect/left-strict-is-altered",
        "locality/widget-right-args-takes-another-value",
        "agreement/chart-drops-widget-right-strict",
        "effect/agent-tolerations-misses-workloads",
        "consistency/job-first-has-a-fixed-namespace",
        "validity/job-second-name-has-a-repeated-key",
    }
    assert findings["validity/widget-left-version-has-a-wrong-type"].offence.level == "required"
    assert findings["effect/left-strict-is-altered"].renders == [
        {"setup": "dra", "values": {"left": {"strict": False}}}
    ]
    for name, found in findings.items():
        replayed = judge_renders(target, PROFILE, None, json.loads(json.dumps(found.renders)))
        assert name in [offence.name for offence in replayed]


@pytest.mark.parametrize(
    ("action", "levels"),
    [
        ("{{ if .Values.agent.labels.team }}{{ end }}", ["required"]),
        ('{{ if not .Values.agent.labels }}{{ end }}{{ if not .Values.left.version }}{{ fail "no" }}{{ end }}', []),
    ],
)
def test_a_nil_pointer_is_an_offence_and_a_refusal_is_not(tmp_path, action, levels):
    target = target_with(tmp_path, action + SOUND)
    renders = [{"values": {"agent": {"labels": None}}}, {"values": {"left": {"version": ""}}}]
    assert [offence.level for offence in judge_renders(target, PROFILE, None, renders)] == levels


def test_the_steps_of_a_report_run_in_a_shell(tmp_path):
    chart = target_with(tmp_path, SOUND).chart
    render = {"values": {"agent": {"labels": {"example.com/a": "it's, $HOME"}}}, "namespace": "there"}
    (step,) = helm_steps([render])
    command = shlex.quote(str(helm())) + step.removeprefix("helm")
    output = subprocess.check_output(command, shell=True, text=True, env=os.environ | {"CHART": str(chart)})
    assert """{"example.com/a":"it's, $HOME"}""" in output
    assert "namespace: there" in output


def test_a_controller_must_hold_what_its_roles_grant(tmp_path):
    (tmp_path / "role.yaml").write_text(
        "kind: ClusterRole\nmetadata:\n  name: {{ .Name }}\n"
        "rules: [{apiGroups: [''], resources: [pods], verbs: [get, patch]}]"
    )
    named = {"metadata": {"name": "controller"}}
    objects = [
        named | {"kind": "Deployment", "spec": {"template": {"spec": {"serviceAccountName": "controller"}}}},
        named | {"kind": "ClusterRole", "rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["get"]}]},
        named
        | {
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": "controller"},
            "subjects": [{"kind": "ServiceAccount", "name": "controller"}],
        },
    ]
    assert [offence.inputs for offence in ungrantable_rights(tmp_path, ["*.yaml"], [objects])] == [("patch pods",)]
