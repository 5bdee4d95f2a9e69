"""How long the operator needs to react, by its own account. On a busy machine that is more than any fixed time."""

import re
from contextlib import suppress

from conformance.clusters.api import POD, ApiError, Object
from conformance.clusters.cluster import Cluster
from conformance.targets.pod_status import controller_pods, is_up, name_of
from conformance.timeline.state import State

_AT_MOST_SECONDS = 120.0  # a reconcile that hangs is no excuse
_BUCKET = re.compile(r'^controller_runtime_reconcile_time_seconds_bucket\{(.*),le="(.+)"\} (\S+)$', re.MULTILINE)
_RUNNING = re.compile(r"^workqueue_longest_running_processor_seconds\{.*\} (\S+)$", re.MULTILINE)


def metrics_page(cluster: Cluster, pod: Object) -> str:
    return cluster.api.text(POD.path(cluster.namespace, f"{name_of(pod)}:8080") + "/proxy/metrics")


def reaction_time(cluster: Cluster, state: State) -> float:
    """In seconds; 0 if it does not say."""
    with suppress(ApiError):
        pods = filter(is_up, controller_pods(state))
        return max((reaction_time_in(metrics_page(cluster, pod)) for pod in pods), default=0.0)
    return 0.0


def reaction_time_in(page: str) -> float:
    """Two of its longest reconciles: the one that a change just missed, and the one that answers it."""
    longest = [float(each) for each in _RUNNING.findall(page)]
    counted: dict[str, float] = {}
    for controller, bound, count in _BUCKET.findall(page):
        if float(count) > counted.get(controller, 0):
            counted[controller] = float(count)
            longest.append(float(bound))
    return min(2 * max(longest, default=0.0), _AT_MOST_SECONDS)
