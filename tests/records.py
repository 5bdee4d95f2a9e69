"""Kubernetes objects and timeline entries, as small as the code under test allows."""

import itertools

from conformance.timeline.state import State

_versions = itertools.count(1)


def stored(kind, name, namespace="", api_version="v1", labels=None, generation=1, **parts):
    metadata = {"name": name, "uid": name, "labels": labels or {}, "generation": generation}
    metadata |= {"resourceVersion": str(next(_versions))} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}


def container(name="main", run="first", ready=True, restarts=0, exit_code=None):
    state = {"running": {}} if exit_code is None else {"terminated": {"exitCode": exit_code, "containerID": run}}
    return {"name": name, "containerID": run, "ready": ready, "restartCount": restarts, "state": state}


def pod(name, *containers, app="operand", phase="Running"):
    status = {"phase": phase, "containerStatuses": list(containers)}
    return stored("Pod", name, "gpu-operator", labels={"app": app}, spec={"nodeName": "node"}, status=status)


def driver_resource(state, error=""):
    conditions = [
        {"type": "Ready", "status": str(not error)},
        {"type": "Error", "status": str(bool(error)), "reason": "ReconcileFailed", "message": error},
    ]
    status = {"state": state, "conditions": conditions}
    return stored("NVIDIADriver", "default", api_version="nvidia.com/v1alpha1", spec={}, status=status)


def changed(each, at=0.0, change="MODIFIED"):
    return {"time": at, "type": "object", "change": change, "object": each}


def sound_target(at=0.0):
    """The entries of a target that gives each of the usual invariants but `upgrade-limits` something to judge."""
    labels = {"app.kubernetes.io/component": "nvidia-driver"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {}}}
    driver = stored("DaemonSet", "driver", "gpu-operator", "apps/v1", spec=spec, status={})
    operator = pod("operator-1", container(), app="gpu-operator")
    operator["spec"]["containers"] = [{"name": "main"}]
    return [changed(found, at, "EXISTING") for found in (operator, driver, driver_resource("ready"))]


def state_of(*objects):
    state = State()
    for each in objects:
        state.apply(changed(each))
    return state
