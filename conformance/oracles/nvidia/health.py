"""The health of an installation that the suite did not make, whose nodes may all differ."""

from collections.abc import Iterator

from conformance.clusters.existing import Expectations
from conformance.errors import Inconclusive
from conformance.kube.api import DAEMON_SET, DEPLOYMENT, Object
from conformance.kube.objects import (
    all_statuses,
    is_ready,
    is_terminating,
    name_of,
    node_of,
)
from conformance.targets.installed.readiness import readiness_problems
from conformance.targets.installed.resources import resources_in
from conformance.targets.installed.rollouts import all_problems, first_problem
from conformance.targets.nvidia.census import Census, GpuNode, is_in_force
from conformance.targets.nvidia.offers import Count
from conformance.targets.sources.membership import (
    discovers_nodes,
    is_operator,
    serves_a_claim,
    target_workloads,
    workload_of,
)
from conformance.timeline.checks import Check
from conformance.timeline.state import State


def is_healthy(expected: Expectations) -> Check:
    def problems(state: State) -> Iterator[str]:
        census = Census(state)
        yield from _node_problems(census, expected)  # first, since a node's trouble explains that of its pods
        yield from _miscounts(census, expected)
        yield from _readiness_problems(census, resources_in(state))

    return Check(
        "all resources and pods are ready, and every GPU node offers its GPUs",
        lambda state: all_problems(problems(state), "all is ready, and every GPU is offered"),
    )


def _stopped_operators(state: State) -> Iterator[str]:
    operators = [workload for workload in target_workloads(state) if is_operator(workload["spec"]["template"])]
    if operators and not any(operator["spec"].get("replicas", 1) for operator in operators):
        yield f"{name_of(operators[0])} is scaled to 0, so nothing keeps the status true"


IS_HEALTHY = is_healthy(Expectations())
OPERATOR_IS_ON = Check("the operator runs", lambda state: first_problem(_stopped_operators(state), "it is not stopped"))


def lasting_pods(state: State) -> list[Object]:
    """The target's pods that have no reason to come or go."""
    return _lasting_pods(Census(state))


def require_countable(state: State, expected: Expectations) -> None:
    """A number of GPUs that the API neither shows nor rules out is no evidence."""
    nodes = Census(state).nodes
    if expected.gpus and (found := _total(nodes)).least < expected.gpus:
        unsure = [node.name for node in nodes if node.offer.gpus.least != node.offer.gpus.most]
        raise Inconclusive(
            f"--expect-gpus is {expected.gpus}, and the API shows {found}: it does not tell the physical GPUs of "
            f"{', '.join(unsure[:5])}. Leave the option out, or use --expect-nodes."
        )


def served_nodes(state: State) -> list[Object]:
    return [served.node for served in Census(state).served]


def _node_problems(census: Census, expected: Expectations) -> Iterator[str]:
    if not census.nodes:
        yield "no node has GPUs"
    elif not census.served:
        yield f"no GPU node is served: {census.nodes[0].name} is not, because {census.nodes[0].left_out}"
    for served in census.served:
        if served.node["status"].get("conditions") and not is_ready(served.node):
            yield f"{served.name} is NotReady"
    cordoned = [served.name for served in census.served if served.node["spec"].get("unschedulable")]
    if names := [name for name in cordoned if name not in expected.drained]:
        yield f"{', '.join(names)} {'are' if names[1:] else 'is'} cordoned"
    yield from (f"{served.name} {problem}" for served in census.served for problem in served.offer.problems)


def _miscounts(census: Census, expected: Expectations) -> Iterator[str]:
    if expected.nodes and len(census.nodes) != expected.nodes:
        yield f"the cluster has {len(census.nodes)} GPU nodes, and --expect-nodes is {expected.nodes}"
    found = _total(census.nodes)
    if expected.gpus and not found.least <= expected.gpus <= found.most:
        yield f"the cluster has {found} GPUs, and --expect-gpus is {expected.gpus}"


def _total(nodes: list[GpuNode]) -> Count:
    return sum((node.offer.gpus for node in nodes), Count.exactly(0))


def _lasting_pods(census: Census) -> list[Object]:
    served = {node.name for node in census.served}

    def lasts(pod: Object) -> bool:
        if serves_a_claim(pod):
            return _backs_off(pod)
        if (workload_of(pod) or [""])[0] == DEPLOYMENT.name:
            return not is_terminating(pod)  # on a lost node it may linger long after it was replaced
        return node_of(pod) in served or not (discovers_nodes(pod) or is_terminating(pod))

    return list(filter(lasts, census.pods))


def _backs_off(pod: Object) -> bool:
    return any(status["state"].get("waiting", {}).get("reason", "").endswith("BackOff") for status in all_statuses(pod))


def _readiness_problems(census: Census, resources: list[Object]) -> Iterator[str]:
    workloads = [workload for workload in census.workloads if not serves_a_claim(workload["spec"]["template"])]
    operands = [found for found in workloads if found["kind"] == DAEMON_SET.name and not discovers_nodes(found)]
    deployments = [workload for workload in workloads if workload["kind"] == DEPLOYMENT.name]
    in_force = list(filter(is_in_force, resources)) or resources
    yield from readiness_problems(_lasting_pods(census), [*operands, *deployments], in_force, needs_conditions=False)
    if not any(operand["status"].get("numberReady") for operand in operands):
        yield "no DaemonSet has a ready pod"
