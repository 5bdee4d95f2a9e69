"""Reading Pods, Nodes and workloads."""

from conformance.kube.api import Object


def name_of(found: Object) -> str:
    return str(found["metadata"]["name"])


def labels_of(found: Object) -> dict[str, str]:
    return dict(found["metadata"].get("labels") or {})


def owners_of(found: Object) -> list[Object]:
    return list(found["metadata"].get("ownerReferences", []))


def node_of(pod: Object) -> str:
    return str(pod["spec"].get("nodeName", ""))


def has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_ready(node: Object) -> bool:
    conditions = node["status"].get("conditions", [])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def is_up(pod: Object) -> bool:
    return any("running" in status["state"] for status in container_statuses(pod))


def all_containers(pod: Object) -> list[Object]:
    """The init containers and containers of a pod or a template."""
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def would_run_on(template: Object, node: Object) -> bool:
    """Whether the template's nodeSelector matches the node. Taints and affinity are ignored."""
    return bool(template["spec"].get("nodeSelector", {}).items() <= labels_of(node).items())


def environment_of(container: Object) -> dict[str, str]:
    """The container's environment variables. Of repeated ones, the last counts."""
    return {variable["name"]: variable.get("value", "") for variable in container.get("env", [])}


def is_terminating(found: Object) -> bool:
    return "deletionTimestamp" in found["metadata"]


def container_statuses(pod: Object) -> list[Object]:
    return list(pod["status"].get("containerStatuses", []))


def all_statuses(pod: Object) -> list[Object]:
    return [*pod["status"].get("initContainerStatuses", []), *container_statuses(pod)]


def runs(pod: Object) -> set[str]:
    """The ids of the pod's running or last run of each container."""
    return {status["containerID"] for status in container_statuses(pod) if "containerID" in status}


def pod_problem(pod: Object) -> str:
    """Why the pod is not fully ready, or nothing."""
    if is_terminating(pod):
        return f"{name_of(pod)} is terminating"
    if not (statuses := all_statuses(pod)):
        return f"{name_of(pod)} is {pod['status'].get('phase')} {pod['status'].get('message', '')}".strip()
    return next((f"{name_of(pod)}: {describe_container(status)}" for status in statuses if not status["ready"]), "")


def describe_container(status: Object) -> str:
    phase = next(iter(status["state"]), "unknown")
    details = status["state"].get(phase, {})
    text = f"{status['name']} is {phase}" + (f" ({details['reason']})" if "reason" in details else "")
    text += " but not ready" if phase == "running" and not status["ready"] else ""
    if ended := status["state"].get("terminated") or status.get("lastState", {}).get("terminated"):
        text += f", last exit code {ended['exitCode']}"
    return text + (f", {status['restartCount']} restarts" if status["restartCount"] else "")


def rollout_problem(daemon_set: Object) -> str:
    status = daemon_set["status"]
    if status.get("observedGeneration") != daemon_set["metadata"]["generation"]:
        return f"{name_of(daemon_set)} has just changed"
    wanted, updated, ready = (
        status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")
    )
    return (
        ""
        if wanted == updated == ready
        else f"{name_of(daemon_set)} has {ready} ready and {updated} updated of {wanted}"
    )


def is_current(deployment: Object) -> bool:
    status = deployment["status"]
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
    is_seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return is_seen and counts == {deployment["spec"]["replicas"]}
