"""How long the operator needs to react, by its own account. On a busy machine that is more than any fixed time."""

from conformance.clusters.cluster import Cluster
from conformance.kube.api import ApiError, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import is_terminating, is_up, runs
from conformance.targets.installed.pod_proxy import is_out_of_reach, metrics_of
from conformance.targets.nvidia.operator_pods import controller_pods
from conformance.timeline.state import State

_AT_MOST_SECONDS = 120.0  # a reconcile that hangs is no excuse


def metrics_page(cluster: Cluster, pod: Object) -> str:
    return metrics_of(cluster, pod, 8080)


class ReconcileLatency:
    """Measured in laps, so that a slow install excuses nothing that comes later."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._at_last_lap: dict[str, str] = {}
        self._is_out_of_reach = False

    def reaction_time(self, state: State) -> float:
        """The seconds that the operator needs to react in this lap; 0 if its metrics do not say."""
        return self._reaction_time(self._pages(state))

    def end_lap(self, state: State) -> float:
        pages = self._pages(state)
        seconds = self._reaction_time(pages)
        self._at_last_lap |= pages
        return seconds

    def _reaction_time(self, pages: dict[str, str]) -> float:
        return max((reaction_time_in(page, self._at_last_lap.get(run, "")) for run, page in pages.items()), default=0.0)

    def _pages(self, state: State) -> dict[str, str]:
        pods = [pod for pod in controller_pods(state) if is_up(pod) and not is_terminating(pod)]
        try:
            return {} if self._is_out_of_reach else {str(runs(pod)): metrics_page(self._cluster, pod) for pod in pods}
        except ApiError as error:
            # Each further try would cost a timeout. In our own clusters, only a fault is in the way, and it ends.
            self._is_out_of_reach = not self._cluster.is_own and is_out_of_reach(error)
            return {}


def reaction_time_in(page: str, earlier_page: str = "") -> float:
    """Two of its longest reconciles: the one that a change just missed, and the one that answers it."""
    earlier = _buckets(earlier_page)
    longest = [sample.value for sample in samples(page, "workqueue_longest_running_processor_seconds")]
    counted: dict[str, float] = {}
    for (controller, bound), count in _buckets(page).items():
        if (new := count - earlier.get((controller, bound), 0)) > counted.get(controller, 0):
            counted[controller] = new
            longest.append(bound)
    return min(2 * max(longest, default=0.0), _AT_MOST_SECONDS)


def _buckets(page: str) -> dict[tuple[str, float], float]:
    """How many reconciles there were, by controller and upper bound."""
    buckets = samples(page, "controller_runtime_reconcile_time_seconds_bucket")
    return {(bucket.labels.get("controller", ""), float(bucket.labels["le"])): bucket.value for bucket in buckets}
