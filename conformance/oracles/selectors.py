"""Whether each workload's selector keeps to its own pods."""

from collections.abc import Iterator

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, POD, Object
from conformance.kube.objects import has_ended, name_of
from conformance.kube.placement import selects
from conformance.targets.installed.rollouts import workloads_in
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State


def overlaps(state: State) -> Iterator[str]:
    """Templates count too, because a workload may have no pod on this cluster."""
    workloads = workloads_in(state)
    for workload in workloads:
        others = {
            f"the pods of {_title(other)}": other["spec"]["template"] for other in workloads if other is not workload
        }
        strays = [pod for pod in state.ours(POD) if not (_owns(workload, pod) or _has_ended(pod))]
        for title, pod in (others | {f"the pod {name_of(pod)}": pod for pod in strays}).items():
            if selects(workload["spec"]["selector"], pod["metadata"].get("labels", {})):
                yield f"the selector of {_title(workload)} matches {title}"


def _look(state: State) -> Finding:
    found = list(overlaps(state))
    return Finding(not found, "; ".join(found[:4]) or "no overlap")


def workloads_run(at_least: int) -> Check:
    def look(state: State) -> Finding:
        pods = state.ours(POD)
        running = [workload for workload in workloads_in(state) if any(_owns(workload, pod) for pod in pods)]
        return Finding(len(running) >= at_least, f"{len(running)} workloads have pods")

    return Check("a workload has pods" if at_least == 1 else f"at least {at_least} workloads have pods", look)


SELECTORS_ARE_DISJOINT = Check("each selector, and so `kubectl logs`, reaches its own workload's pods only", _look)


def _has_ended(pod: Object) -> bool:
    return "status" in pod and has_ended(pod)


def _title(workload: Object) -> str:
    return f"{'deploy' if workload['kind'] == DEPLOYMENT.name else 'ds'}/{name_of(workload)}"


def _owns(workload: Object, pod: Object) -> bool:
    revision = pod["metadata"].get("labels", {}).get("pod-template-hash")
    is_deployment = workload["kind"] == DEPLOYMENT.name
    owner = ("ReplicaSet", f"{name_of(workload)}-{revision}") if is_deployment else (DAEMON_SET.name, name_of(workload))
    return any(
        (reference["kind"], reference["name"]) == owner for reference in pod["metadata"].get("ownerReferences", [])
    )
