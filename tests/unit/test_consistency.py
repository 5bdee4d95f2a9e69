"""The Consistency oracle passes a sound installation, and names each mistake that is put into it."""

import pytest
import yaml

from conformance.oracles.consistency import inconsistencies

AGENT = """
kind: DaemonSet
metadata: {name: NAME_, namespace: here}
spec:
  selector: {matchLabels: {app: NAME_}}
  template:
    metadata: {labels: {app: NAME_}}
    spec:
      serviceAccountName: agent
      priorityClassName: high
      containers:
      - name: NAME_
        image: example.com/agent:1
        command: [sh, -c, /bin/start.sh]
        env: [{name: A, value: a}, {name: B, value: $(A)}]
        ports: [{name: web, containerPort: 80}]
        readinessProbe: {httpGet: {port: web}}
        lifecycle: {preStop: {exec: {command: [sh, -c, rm /run/shared/ready]}}}
        volumeMounts:
        - {name: script, mountPath: /bin/start.sh, subPath: start.sh}
        - {name: shared, mountPath: /run/shared, mountPropagation: HostToContainer}
      volumes:
      - {name: script, configMap: {name: script, defaultMode: 448}}
      - {name: shared, hostPath: {path: /run/shared}}
---
"""
OTHERS = """
{kind: ServiceAccount, metadata: {name: agent, namespace: here}}
---
kind: ConfigMap
metadata: {name: script, namespace: here}
data: {start.sh: "trap exit TERM; while true; do sleep 1; done"}
---
{kind: ClusterRole, metadata: {name: reader}, rules: [{apiGroups: [apps], resources: [daemonsets], verbs: [get]}]}
---
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {kind: ClusterRole, name: reader}
subjects: [{kind: ServiceAccount, namespace: here, name: agent}]
---
kind: Service
metadata: {name: web, namespace: here, labels: {scrape: me}}
spec: {selector: {app: one}, ports: [{name: metrics, port: 80, targetPort: web}]}
---
kind: ServiceMonitor
metadata: {name: web, namespace: here}
spec: {selector: {matchLabels: {scrape: me}}, endpoints: [{port: metrics}]}
"""
SOUND = "".join(AGENT.replace("NAME_", name) for name in ("one", "two", "three", "four")) + OTHERS


def judged(text, present=()):
    return {offence.subject: offence.level for offence in inconsistencies(list(yaml.safe_load_all(text)), present)}


def test_a_sound_installation_has_no_offence():
    assert judged(SOUND) == {}


@pytest.mark.parametrize(
    ("old", "new", "subject", "level"),
    [
        ("serviceAccountName: agent", "serviceAccountName: x", "one names a missing ServiceAccount", "required"),
        ("subPath: start.sh", "subPath: other.sh", "one names a missing key", "required"),
        ("{port: web}", "{port: other}", "one probes a missing port", "required"),
        ("defaultMode: 448", "defaultMode: 420", "one cannot execute its script", "required"),
        ("sleep 1; done", "sleep 1", "one has a broken script", "required"),
        ("agent:1", "agent:-1", "one has a malformed image", "required"),
        ("{name: shared, hostPath", "{name: other, hostPath", "one uses an undeclared volume", "required"),
        ("{name: shared, hostPath", "{name: other, hostPath", "one has an unused volume", "advisory"),
        ("mountPath: /bin/start.sh", "mountPath: /start.sh", "one does not mount its script", "advisory"),
        ("mountPath: /run/shared", "mountPath: /shared", "one uses an unmounted path", "advisory"),
        ("trap exit TERM; ", "", "one ignores SIGTERM", "advisory"),
        ("[sh, -c, /bin/start.sh]", "[agent, --file=a;]", "one has shell syntax without a shell", "advisory"),
        ("value: a}", "value: $(B)}", "one uses undefined B", "advisory"),
        ("name: B", "name: A", "one repeats a variable", "advisory"),
        ("value: a}", "value: <no value>}", "DaemonSet one has template residue", "advisory"),
        ("priorityClassName: high", "", "one lacks priorityClassName", "advisory"),
        (", mountPropagation: HostToContainer", "", "one/one lacks mountPropagation", "advisory"),
        (
            "namespace: here, name",
            "namespace: x, name",
            "ClusterRoleBinding reader names a missing account",
            "advisory",
        ),
        ("ClusterRole, name: reader", "ClusterRole, name: x", "ClusterRole reader is not bound", "advisory"),
        ("[apps]", "['']", "ClusterRole reader has a wrong API group", "advisory"),
        ("selector: {app: one}", "selector: {app: x}", "Service web selects nothing", "advisory"),
        ("targetPort: web", "targetPort: 81", "Service web names a missing port", "advisory"),
        ("{port: metrics}", "{port: x}", "ServiceMonitor web names a missing port", "advisory"),
    ],
)
def test_a_mistake_is_named(old, new, subject, level):
    assert judged(SOUND.replace(old, new, 1))[subject] == level


def test_two_workloads_may_not_share_a_host_port():
    text = SOUND.replace("containerPort: 80", "containerPort: 80, hostPort: 80", 2)
    assert list(judged(text)) == ["one and two share a host port"]


def test_an_object_of_someone_else_is_not_missing():
    assert judged(SOUND.replace("serviceAccountName: agent", "serviceAccountName: x"), [("ServiceAccount", "x")]) == {}
