"""Every operation, applied from its saved form and healed. test_operations.py runs them."""

import json
from dataclasses import asdict, replace

from conformance.faults import Operation
from conformance.fixtures import scenario
from conformance.targets.setups import DRIVER_WITH_ITS_SECRET, GPU_CLUSTER
from conformance.timeline.checks import Check, Finding

DAEMON_SETS = {"operand": "controller", "api_version": "apps/v1", "plural": "daemonsets"}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}, "data": {"a": "b"}}
EXPORTER = {"operand": "exporter"}
WITH_A_DRIVER = replace(DRIVER_WITH_ITS_SECRET, gpus=2, nodes=1, spare_nodes=1)
# Within a group, one operation follows another on one cluster. Those that leave their mark come last.
GROUPS = {
    "objects": {
        "add-driver": {"name": "second", "spec": {"nodeSelector": {"pool": "none"}}},
        "add-driver-without-secret": {},
        "add-inert-node-label": {},
        "block-drain": {"labels": {"app": "gpu-operator"}, "namespace": "gpu-operator"},
        "create-object": {"manifest": CONFIG_MAP},
        "delete-object": {"kind": "DaemonSet", "name": "nvidia-dcgm-exporter"},
        "delete-pod": EXPORTER,
        "delete-secret": {},
        "edit-object": {
            "kind": "DaemonSet",
            "name": "nvidia-dcgm-exporter",
            "change": {"spec": {"minReadySeconds": 1}},
        },
        "edit-spec": {"kind": "ClusterPolicy", "change": {"gfd": {"imagePullPolicy": "Never"}}},
        "kill-container": EXPORTER,
        "kill-pod": EXPORTER,
        "name-missing-secret": {"name": "absent"},
        "pause-container": {"operand": "controller"},
        "refuse-writes": DAEMON_SETS,
        "flap-node-label": {"label": "feature.node.kubernetes.io/kernel-version.full"},
        "relabel-node": {"labels": {"rack": "7"}},
        "restart-container": EXPORTER,
        "revoke-permission": DAEMON_SETS | {"verb": "create"},
        "run-workloads": {"habit": "local-storage"},
        "taint-node": {},
        "terminate-container": EXPORTER,
        "withhold-image": {"kind": "ClusterPolicy", "block": "dcgmExporter"},
        "helm-upgrade": {"values": {"gfd": {"imagePullPolicy": "Never"}}},
        "helm-uninstall": {},
    },
    "nodes": {
        "break-driver": {"crashes": True},
        "slow-driver": {"seconds": 1},
        "restart-driver": {},
        "replace-driver-pod": {},
        "restart-kubelet": {},
        "cut-off-node": {},
        "reboot-node": {},
        "remove-node": {},
        "add-node": {},
    },
    "gpus": {
        "corrupt-memory": {},
        "fail-nvml-call": {"call": "nvmlDeviceGetTemperature", "error": 999},
        "hang-nvml-call": {"call": "nvmlDeviceGetTemperature", "gpu": 1},
        "lose-gpu": {"gpu": 1},
        "mismatch-driver-version": {},
        "remove-gpus": {},
        "report-xid": {"xid": 13},
        "unload-module": {},
    },
    "dra": {
        "collide-ports": {"gpus": 51515, "compute_domains": 51515},
        "hold-rollout": {"operand": "dra-plugins", "variable": "HELD"},
    },
    "simulated": {
        "api-outage": {},
        "break-pods": EXPORTER | {"how": "crash"},
        "drop-watches": {},
        "hold-watch": {"resource": "clusterpolicies"},
        "kill-target": {"resource": "daemonsets", "stored": False},
        "refuse-write": {"status": 500, "times": 2},
    },
}
ARMED = ("hold-watch", "kill-target", "refuse-write")  # they wait for the target to act
PROMPT = Operation("edit-spec", {"kind": "ClusterPolicy", "change": {"gfd": {"imagePullPolicy": "Never"}}})
CASES = {group: {"group": group, "setup": GPU_CLUSTER if group == "dra" else WITH_A_DRIVER} for group in GROUPS}


@scenario("saved", cases=CASES, shares=False)
def test_saved(operator, timeline, group):
    """Each takes effect, or the case is inconclusive."""
    for name, parameters in GROUPS[group].items():
        saved = json.dumps(asdict(Operation(name, parameters)))
        with Operation(**json.loads(saved)).on(operator) as fault:
            if name in ARMED:
                with PROMPT.on(operator):
                    timeline.given(Check("it has hit", lambda _: Finding(fault.hits > 0, "not yet")))
        # A plugin need not offer a GPU again after its fault, and a deleted node's pods linger for a minute.
        if group != "gpus" and name != "add-node":
            timeline.eventually(operator.is_working, timeline.deadlines.rollout)
    timeline.eventually(operator.controller.is_running)
