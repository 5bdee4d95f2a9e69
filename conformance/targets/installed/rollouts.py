"""Checks on whatever the target has made, whichever operands are on."""

from collections.abc import Callable, Iterator, Mapping

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, POD, Object
from conformance.kube.objects import (
    is_terminating,
    labels_of,
    name_of,
    runs,
)
from conformance.targets.installed.readiness import readiness_problems
from conformance.targets.installed.resources import describe_status, resources_in
from conformance.targets.nvidia.nodes import gpu_nodes
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

_LISTED = 8


def workloads_in(state: State) -> list[Object]:
    return [*state.ours(DEPLOYMENT), *state.ours(DAEMON_SET)]


def decisions(state: State) -> Mapping[str, object]:
    """What the controllers write: pod templates, statuses and node labels."""
    return {
        **{
            name_of(workload): (workload["metadata"]["uid"], workload["spec"]["template"])
            for workload in workloads_in(state)
        },
        **{
            name_of(resource): (resource["metadata"]["generation"], describe_status(resource))
            for resource in resources_in(state)
        },
        **{name_of(node): labels_of(node) for node in gpu_nodes(state)},
    }


def activity(state: State) -> Mapping[str, object]:
    """What the controllers write, and which containers run."""
    return {**decisions(state), **{name_of(pod): runs(pod) for pod in state.ours(POD)}}


def all_pods_stay(earlier: State, pods_in: Callable[[State], list[Object]] = lambda state: state.ours(POD)) -> Check:
    """Check that no pod of a DaemonSet has been replaced or restarted since `earlier`."""

    def containers(state: State) -> dict[str, set[str]]:
        return {
            name_of(pod): runs(pod)
            for pod in pods_in(state)
            if "pod-template-generation" in labels_of(pod) and not is_terminating(pod)
        }

    before = containers(earlier)

    def look(state: State) -> Finding:
        now = containers(state)
        return first_problem((f"{name} was disturbed" for name in before if now.get(name) != before[name]), "all stay")

    return Check("no operand's pod is replaced or restarted", look)


def first_problem(problems: Iterator[str], otherwise: str) -> Finding:
    problem = next(filter(None, problems), "")
    return Finding(not problem, problem or otherwise)


def all_problems(problems: Iterator[str], otherwise: str) -> Finding:
    found = list(filter(None, problems))
    more = f"; and {len(found) - _LISTED} more" if len(found) > _LISTED else ""
    return Finding(not found, "; ".join(found[:_LISTED]) + more or otherwise)


def _all_are_ready(expected: str, problems: Callable[[State], Iterator[str]]) -> Check:
    return Check(expected, lambda state: first_problem(problems(state), expected))


def _unfinished_pods(state: State) -> Iterator[Object]:
    return (pod for pod in state.ours(POD) if pod["status"].get("phase") != "Succeeded")


ALL_PODS_ARE_READY = _all_are_ready(
    "all pods are ready", lambda state: readiness_problems(_unfinished_pods(state), state.ours(DAEMON_SET))
)
DEPLOYMENTS_ARE_CURRENT = _all_are_ready(
    "every Deployment has rolled out", lambda state: readiness_problems(workloads=state.ours(DEPLOYMENT))
)
ALL_RESOURCES_ARE_READY = _all_are_ready(
    "every resource is ready", lambda state: readiness_problems(resources=resources_in(state))
)
