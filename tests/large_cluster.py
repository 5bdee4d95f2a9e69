"""The timeline of a sound operator on many nodes: the operands come up, and then the driver is upgraded node by node.

Objects have the shape that they have in a real record, and two thirds of the size.
`python -m tests.large_cluster FILE` judges one, and prints what that cost.
"""

import itertools
import json
import resource
import sys
import time
from hashlib import sha256
from pathlib import Path

from conformance.reporting.lanes import chart_of, read_timeline
from conformance.reporting.results import Result
from conformance.runner.further_results import judge_invariants
from conformance.targets.nvidia.driver import DONE, DRIVER_LABELS, QUEUED, UPGRADE_STATE
from conformance.targets.nvidia.nodes import module_of
from conformance.targets.setups import NAMESPACE

OPERANDS = ("driver", "toolkit", "validator", "device-plugin", "dcgm", "dcgm-exporter", "feature-discovery")
STAGES = ("cordon-required", "wait-for-jobs-required", "pod-deletion-required", "drain-required")
STAMP = "2026-01-01T00:00:00Z"
FEATURES = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{number}": "true" for number in range(30)}
MOUNTS = [{"name": f"host-{number}", "mountPath": f"/run/nvidia/folder-{number}"} for number in range(4)]
POD_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def metadata(name, namespace="", owner="", **others):
    owners = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": owner, "uid": owner, "controller": True}]
    owners[0]["kind"] = "ClusterPolicy" if owner == "cluster-policy" else "DaemonSet"
    fields = {"name": name, "uid": name, "generation": 1, "creationTimestamp": STAMP, **others}
    return fields | ({"namespace": namespace} if namespace else {}) | ({"ownerReferences": owners} if owner else {})


def labels_for(operand):
    return {"app": operand, "app.kubernetes.io/managed-by": "gpu-operator"} | (
        DRIVER_LABELS if operand == "driver" else {}
    )


def container_spec(name):
    probe = {"httpGet": {"path": "/health", "port": 9400}, "timeoutSeconds": 5, "periodSeconds": 2}
    return {
        "name": name,
        "image": f"registry.invalid/nvidia/{name}:1.0.0",
        "env": [{"name": f"NVIDIA_SETTING_{number}", "value": "some-value"} for number in range(8)],
        "ports": [{"name": "metrics", "containerPort": 9400, "protocol": "TCP"}],
        "volumeMounts": MOUNTS,
        "livenessProbe": probe,
        "readinessProbe": probe,
        "terminationMessagePath": "/dev/termination-log",
        "securityContext": {"privileged": True},
    }


def pod_spec(operand):
    return {
        "volumes": [{"name": mount["name"], "hostPath": {"path": mount["mountPath"], "type": ""}} for mount in MOUNTS],
        "initContainers": [container_spec("validation")],
        "containers": [container_spec(operand)],
        "nodeSelector": {f"nvidia.com/gpu.deploy.{operand}": "true"},
        "tolerations": [
            {"key": f"node.kubernetes.io/{n}", "operator": "Exists", "effect": "NoSchedule"} for n in range(7)
        ],
        "priorityClassName": "system-node-critical",
        "serviceAccountName": operand,
    }


def container_status(pod, name, phase, ready):
    status = {"name": name, "state": {phase: {"exitCode": 0} if phase == "terminated" else {"startedAt": STAMP}}}
    status |= {"lastState": {}, "ready": ready, "restartCount": 0, "image": f"registry.invalid/nvidia/{name}:1.0.0"}
    run = {
        "containerID": f"containerd://{sha256(f'{pod}/{name}'.encode()).hexdigest()}",
        "imageID": "sha256:" + "a" * 64,
    }
    return status | {"volumeMounts": MOUNTS} | (run if phase != "waiting" else {})


def pod_status(pod, operand, init, main, ready):
    condition = {"observedGeneration": 1, "status": str(ready), "lastProbeTime": None, "lastTransitionTime": STAMP}
    return {
        "phase": "Pending" if main == "waiting" else "Running",
        "conditions": [{"type": name, **condition} for name in POD_CONDITIONS],
        "hostIPs": [{"ip": "172.30.0.11"}],
        "podIPs": [{"ip": "10.244.1.12"}],
        "startTime": STAMP,
        "initContainerStatuses": [container_status(pod, "validation", init, init == "terminated")],
        "containerStatuses": [container_status(pod, operand, main, ready)],
    }


class LargeCluster:
    def __init__(self, nodes):
        self._nodes, self._clock = [f"node-{number:04}" for number in range(nodes)], itertools.count()
        self._ready, self._updated = dict.fromkeys(OPERANDS, 0), dict.fromkeys(OPERANDS, nodes)
        self._from_logs = []

    def entries(self):
        yield self._entry("start", format=1, namespace=NAMESPACE)
        yield from self._start_pod("gpu-operator", "control", 1)
        yield self._policy("notReady", 1)
        for node in self._nodes:
            yield self._node(node, "", change="ADDED")
            yield self._node(node, DONE)
            yield from self._start_operands(node, 1)
        yield self._policy("ready", 1)
        self._updated["driver"] = 0
        yield self._policy("notReady", 2)
        yield from (self._node(node, QUEUED) for node in self._nodes)
        for node in self._nodes:
            yield from self._upgrade(node)
        yield self._policy("ready", 2)
        ended = self._entry("end")
        yield from (entry | {"time": ended["time"]} for entry in self._from_logs)
        yield from (ended | {"type": name} for name in ("audited", "witnessed", "end"))

    def _upgrade(self, node):
        yield from (self._node(node, stage) for stage in STAGES)
        for operand in reversed(OPERANDS):
            yield self._pod(operand, node, 1, "MODIFIED", ("terminated", "running", True), deletionTimestamp=STAMP)
            yield self._pod(operand, node, 1, "DELETED", ("terminated", "terminated", False), deletionTimestamp=STAMP)
            yield self._daemon_set(operand, -1)
        self._module(node, False)
        self._updated["driver"] += 1
        yield self._node(node, "pod-restart-required")
        yield from self._start_operands(node, 2)
        yield from (self._node(node, stage) for stage in ("validation-required", "uncordon-required", DONE))

    def _start_operands(self, node, generation):
        self._module(node, True)
        for operand in OPERANDS:
            yield from self._start_pod(operand, node, generation)
            yield self._daemon_set(operand, 1)

    def _start_pod(self, operand, node, generation):
        yield self._pod(operand, node, generation, "ADDED", None)
        for step in (("waiting", "waiting", False), ("running", "waiting", False), ("terminated", "running", True)):
            yield self._pod(operand, node, generation, "MODIFIED", step)

    def _pod(self, operand, node, generation, change, step, **others):
        name = f"{operand}-{node}-{generation}"
        about = metadata(name, NAMESPACE, operand, labels=labels_for(operand), generateName=f"{operand}-", **others)
        status = pod_status(name, operand, *step) if step else {"phase": "Pending"}
        return self._object(change, "Pod", "v1", about, pod_spec(operand) | {"nodeName": node}, status)

    def _daemon_set(self, operand, more):
        self._ready[operand] += more
        self._request("update", "daemonsets", operand)
        template = {"metadata": {"labels": labels_for(operand)}, "spec": pod_spec(operand)}
        spec = {"selector": {"matchLabels": {"app": operand}}, "template": template}
        status = {"desiredNumberScheduled": len(self._nodes), "numberReady": self._ready[operand]}
        status |= {"updatedNumberScheduled": self._updated[operand], "observedGeneration": 1}
        about = metadata(operand, NAMESPACE, "cluster-policy", labels=labels_for(operand))
        return self._object("MODIFIED", "DaemonSet", "apps/v1", about, spec, status)

    def _node(self, name, stage, change="MODIFIED"):
        self._request("patch", "nodes", name)
        labels = FEATURES | {"feature.node.kubernetes.io/pci-10de.present": "true", "kubernetes.io/hostname": name}
        labels |= {f"nvidia.com/gpu.deploy.{operand}": "true" for operand in OPERANDS} | {UPGRADE_STATE: stage}
        condition = {"status": "True", "lastHeartbeatTime": STAMP, "reason": "KubeletReady", "message": "it is ready"}
        status = {"allocatable": {"nvidia.com/gpu": "8"}, "conditions": [{"type": "Ready", **condition}] * 4}
        spec = {"unschedulable": stage not in ("", DONE, QUEUED, STAGES[0])}
        return self._object(change, "Node", "v1", metadata(name, labels=labels), spec, status)

    def _policy(self, state, generation):
        spec = {"driver": {"version": str(generation), "upgradePolicy": {"maxParallelUpgrades": 1}}}
        status = {"state": state, "conditions": [{"type": "Ready", "status": str(state == "ready")}]}
        about = metadata("cluster-policy", generation=generation)
        return self._object("MODIFIED", "ClusterPolicy", "nvidia.com/v1", about, spec, status)

    def _module(self, node, loaded):
        self._log("observation", name=module_of(node), value={"loaded": loaded, "in_use": False})

    def _request(self, verb, plural, name):
        asker = {"account": f"{NAMESPACE}:gpu-operator", "pod": "gpu-operator-control-1"}
        self._log("request", **asker, verb=verb, resource=plural, name=name, code=200, forbidden=False)

    def _log(self, entry_type, **fields):
        entry = self._entry(entry_type, **fields)
        self._from_logs.append(entry | {"at": entry["time"]})

    def _object(self, change, kind, api_version, about, spec, status):
        about["resourceVersion"] = str(next(self._clock))
        changed = {"kind": kind, "apiVersion": api_version, "metadata": about, "spec": spec, "status": status}
        return self._entry("object", change=change, object=changed)

    def _entry(self, entry_type, **fields):
        return {"time": next(self._clock) / 20, "type": entry_type, **fields}


def write_timeline(file, nodes):
    with file.open("w") as lines:
        lines.writelines(json.dumps(entry) + "\n" for entry in LargeCluster(nodes).entries())


def cost_of_judging(file):
    started = time.process_time()
    entries = read_timeline(file)
    read = time.process_time()
    results = judge_invariants(entries, Result("large", "required", "passed"))
    judged = time.process_time()
    chart_of(entries)
    seconds = {"read": read - started, "judge": judged - read, "chart": time.process_time() - judged}
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    verdicts = sorted({result.verdict for result in results})
    return {"entries": len(entries), "seconds": seconds, "megabytes": megabytes, "verdicts": verdicts}


if __name__ == "__main__":
    print(json.dumps(cost_of_judging(Path(sys.argv[1]))))
