"""What it means for pods, workloads and resources to be healthy. Callers choose the objects that count."""

from collections.abc import Iterable, Iterator

from conformance.kube.api import DAEMON_SET, Object
from conformance.kube.objects import is_current, name_of, pod_problem, rollout_problem
from conformance.targets.installed.resources import describe_status, says_ready


def readiness_problems(
    pods: Iterable[Object] = (),
    workloads: Iterable[Object] = (),
    resources: Iterable[Object] = (),
    needs_conditions: bool = True,
) -> Iterator[str]:
    """Say what is wrong with each that is not ready."""
    yield from filter(None, map(pod_problem, pods))
    yield from filter(None, map(_workload_problem, workloads))
    for resource in resources:
        if not says_ready(resource.get("status", {}), needs_conditions):
            yield f"{resource['kind']} {name_of(resource)} {describe_status(resource)}"


def _workload_problem(workload: Object) -> str:
    if workload["kind"] == DAEMON_SET.name:
        return rollout_problem(workload)
    return "" if is_current(workload) else f"{name_of(workload)} is rolling out"
