"""Checks on whatever the target has made, whichever operands are on."""

from collections.abc import Callable, Iterator, Mapping

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, POD, Object
from conformance.kube.objects import (
    is_current,
    is_terminating,
    labels_of,
    name_of,
    pod_problem,
    rollout_problem,
    runs,
)
from conformance.targets.installed.resources import READY, describe_status, resources_in, summary_of
from conformance.targets.nvidia.nodes import gpu_nodes
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

_LISTED = 8


def workloads_in(state: State) -> list[Object]:
    return [*state.ours(DEPLOYMENT), *state.ours(DAEMON_SET)]


def decisions(state: State) -> Mapping[str, object]:
    """What the controllers write."""
    return {
        **{name_of(each): (each["metadata"]["uid"], each["spec"]["template"]) for each in workloads_in(state)},
        **{name_of(each): (each["metadata"]["generation"], describe_status(each)) for each in resources_in(state)},
        **{name_of(node): labels_of(node) for node in gpu_nodes(state)},
    }


def activity(state: State) -> Mapping[str, object]:
    """That, and what the cluster makes of it."""
    return {**decisions(state), **{name_of(pod): runs(pod) for pod in state.ours(POD)}}


def all_pods_stay(earlier: State, pods_in: Callable[[State], list[Object]] = lambda state: state.ours(POD)) -> Check:
    """Those of DaemonSets, that is."""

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


def _unready_pods(state: State) -> Iterator[str]:
    yield from (pod_problem(pod) for pod in state.ours(POD) if pod["status"].get("phase") != "Succeeded")
    yield from map(rollout_problem, state.ours(DAEMON_SET))


def _stale_deployments(state: State) -> Iterator[str]:
    return (f"{name_of(each)} is rolling out" for each in state.ours(DEPLOYMENT) if not is_current(each))


def _unready_resources(state: State) -> Iterator[str]:
    for each in resources_in(state):
        if summary_of(each.get("status", {})) != READY:
            yield f"{each['kind']} {name_of(each)} {describe_status(each)}"


ALL_PODS_ARE_READY = Check(
    "all pods are ready", lambda state: first_problem(_unready_pods(state), "all pods are ready")
)
DEPLOYMENTS_ARE_CURRENT = Check(
    "every Deployment has rolled out",
    lambda state: first_problem(_stale_deployments(state), "every Deployment is current"),
)
ALL_RESOURCES_ARE_READY = Check(
    "every resource is ready", lambda state: first_problem(_unready_resources(state), "every resource is ready")
)
