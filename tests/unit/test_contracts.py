"""A pod that gives a program what its source needs has no offence, and each thing taken away is named."""

import pytest
import yaml

from conformance.images.stand_ins import command_of
from conformance.oracles.consistency.contracts import breaches
from conformance.oracles.consistency.objects import Objects
from conformance.targets.contracts import Contracts, Need, _needs
from conformance.targets.target import reference_for

SOUND = f"""
kind: DaemonSet
metadata: {{name: plugin, namespace: here}}
spec:
  template:
    spec:
      serviceAccountName: agent
      shareProcessNamespace: true
      initContainers:
      - name: memory
        image: {reference_for("device-plugin")}
        command: [mps-control-daemon, mount-shm]
        securityContext: {{privileged: true}}
        volumeMounts: [{{name: mps, mountPath: /mps, mountPropagation: Bidirectional}}]
      containers:
      - name: main
        image: {reference_for("device-plugin")}
        command: [nvidia-device-plugin]
        env: [{{name: CONFIG_FILE, value: /configs/halves}}]
        volumeMounts:
        - {{name: kubelet, mountPath: /var/lib/kubelet/device-plugins}}
        - {{name: root, mountPath: /host, mountPropagation: HostToContainer}}
        - {{name: root, mountPath: /driver-root, mountPropagation: HostToContainer}}
        - {{name: configs, mountPath: /configs}}
      - name: beside
        image: {reference_for("device-plugin")}
        command: [config-manager]
        env:
        - {{name: NODE_NAME, valueFrom: {{fieldRef: {{fieldPath: spec.nodeName}}}}}}
        - {{name: CONFIG_FILE_SRCDIR, value: /available}}
        - {{name: CONFIG_FILE_DST, value: /chosen/config.yaml}}
        - {{name: PROCESS_TO_SIGNAL, value: nvidia-device-plugin}}
        volumeMounts: [{{name: configs, mountPath: /available}}, {{name: chosen, mountPath: /chosen}}]
      volumes:
      - {{name: mps, hostPath: {{path: /run/nvidia/mps}}}}
      - {{name: kubelet, hostPath: {{path: /var/lib/kubelet/device-plugins}}}}
      - {{name: root, hostPath: {{path: /}}}}
      - {{name: configs, configMap: {{name: shares}}}}
      - {{name: chosen, emptyDir: {{}}}}
---
{{kind: ConfigMap, metadata: {{name: shares, namespace: here}}, data: {{halves: ""}}}}
---
{{kind: ClusterRole, metadata: {{name: agent}}, rules: [{{apiGroups: [""], resources: [nodes], verbs: [list, watch]}}]}}
---
kind: ClusterRoleBinding
metadata: {{name: agent, namespace: ""}}
roleRef: {{kind: ClusterRole, name: agent}}
subjects: [{{kind: ServiceAccount, namespace: here, name: agent}}]
"""
CONSTRAINTS = """---
kind: SecurityContextConstraints
metadata: {name: own}
users: ["system:serviceaccount:here:agent"]
allowPrivilegedContainer: true
allowHostDirVolumePlugin: true
"""


def lacks(text, version=(0, 20, 0)):
    found = breaches(Objects(list(yaml.safe_load_all(text)), ()), Contracts({"device-plugin": version}))
    return {offence.subject.removeprefix("plugin lacks ") for offence in found}


def test_a_sound_pod_lacks_nothing():
    assert lacks(SOUND) == set()


@pytest.mark.parametrize(
    ("old", "new", "lack"),
    [
        ("privileged: true", "privileged: false", "privileges"),
        ("Bidirectional", "HostToContainer", "the node's /mps"),
        ("/device-plugins}\n", "/device-plugins, readOnly: true}\n", "the node's /var/lib/kubelet/device-plugins"),
        ("/host, mountPropagation: HostToContainer", "/host", "the node's /host"),
        ("name: NODE_NAME", "name: NODE", "NODE_NAME"),
        ("/configs/halves", "/configs/thirds", "its CONFIG_FILE"),
        ("mountPath: /chosen", "mountPath: /other", "its CONFIG_FILE_DST"),
        ("shareProcessNamespace: true", "hostIPC: true", "a process to signal"),
        ("value: nvidia-device-plugin", "value: /usr/bin/nvidia-device-plugin", "a process to signal"),
        ("[list, watch]", "[list]", "the right to watch nodes"),
        ("shareProcessNamespace: true", "hostPID: true\n      automountServiceAccountToken: false", "a token"),
    ],
)
def test_what_is_taken_away_is_named(old, new, lack):
    assert old in SOUND
    assert lacks(SOUND.replace(old, new)) == {lack}


def test_an_older_image_is_not_held_to_what_came_later_nor_a_foreign_one_to_anything():
    without = SOUND.replace("mountPath: /driver-root", "mountPath: /elsewhere")
    assert [lacks(without, version) for version in ((0, 16, 0), (0, 15, 0), ())] == [
        {"the node's /driver-root"},
        set(),
        set(),
    ]
    assert lacks(without.replace(reference_for("device-plugin"), "example.com/plugin:1")) == set()


def test_on_openshift_a_privileged_pod_needs_constraints():
    assert lacks(SOUND + CONSTRAINTS) == set()
    for old in ("here:agent", "allowPrivilegedContainer", "allowHostDirVolumePlugin"):
        assert lacks(SOUND + CONSTRAINTS.replace(old, "other")) == {"constraints"}


@pytest.mark.parametrize(
    ("of_the_pod", "port", "switches"),
    [
        ("hostPID: true", "{containerPort: 80}", ["allowHostPID"]),
        ("", "{containerPort: 80, hostPort: 80}", ["allowHostPorts"]),
        ("hostNetwork: true", "{containerPort: 80}", ["allowHostNetwork", "allowHostPorts"]),
    ],
)
def test_the_constraints_must_allow_all_that_it_asks_of_the_host(of_the_pod, port, switches):
    asking = SOUND.replace("serviceAccountName: agent", f"serviceAccountName: agent\n      {of_the_pod}")
    asking = asking.replace("- name: main", f"- name: main\n        ports: [{port}]") + CONSTRAINTS
    allowing = asking + "".join(f"{switch}: true\n" for switch in switches)
    assert lacks(allowing) == set()
    for switch in switches:
        assert lacks(allowing.replace(f"{switch}: true", f"{switch}: false")) == {"constraints"}


@pytest.mark.parametrize(
    ("container", "command"),
    [
        ({}, ["nvidia-driver"]),
        ({"args": ["init"]}, ["nvidia-driver", "init"]),
        (
            {"command": ["sh", "-c"], "args": ["until ready; do sleep 1; done; exec other install"]},
            ["other", "install"],
        ),
        ({"command": ["/bin/sh", "-c", "/bin/entrypoint.sh"]}, ["nvidia-driver"]),
    ],
)
def test_the_program_is_found_past_a_shell(container, command):
    assert command_of({"image": reference_for("driver"), **container}) == command


def test_every_contract_asks_for_something():
    assert all(needs and Need() not in needs for needs in _needs().values())
