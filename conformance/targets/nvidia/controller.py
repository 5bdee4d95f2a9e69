"""The operator's own pod."""

from conformance.clusters.cluster import Cluster
from conformance.errors import Inconclusive
from conformance.kube.api import DEPLOYMENT, ApiError, Object
from conformance.kube.metrics import total
from conformance.kube.objects import has_ended, is_up
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.pod_proxy import is_out_of_reach
from conformance.targets.nvidia.reconcile_latency import metrics_page
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_SERIES = {
    "reconciles": "controller_runtime_reconcile_total",
    "workers": "controller_runtime_active_workers",
    "queued": "workqueue_depth",
}


class OperatorController(Operand):
    def __init__(self, cluster: Cluster, timeline: Timeline) -> None:
        super().__init__("the operator", {"app": "gpu-operator"}, cluster, timeline, pod_count=1)

    def pods(self, state: State) -> list[Object]:
        return [pod for pod in super().pods(state) if not has_ended(pod)]

    @property
    def has_metrics(self) -> bool:
        """Without them, only that nothing changes shows that it is done."""
        templates = [deployment["spec"]["template"] for deployment in self.timeline.state.ours(DEPLOYMENT)]
        containers = [
            box for template in templates if self._selects(template) for box in template["spec"]["containers"]
        ]
        return not containers or any(container.get("ports") for container in containers)

    @property
    def is_idle(self) -> Check:
        """A new operator is not, until it has the lease and has reconciled."""

        def read(state: State) -> Object:
            pages = [self._metrics(pod) for pod in self.pods(state)]
            return {key: [total(page, series) for page in pages] for key, series in _SERIES.items()}

        source = Source("the operator's work", read)

        def look(state: State) -> Finding:
            work = state.observations[source.name]
            if not all(work.get("reconciles") or [0]):
                return Finding(False, work.get("error", "the operator has not begun to reconcile"))
            is_busy = any(work["workers"] + work["queued"])
            return Finding(not is_busy, f"the operator is {'busy' if is_busy else 'idle'}")

        return Check("the operator is idle", look, (source,))

    def _metrics(self, pod: Object) -> str:
        try:
            return metrics_page(self.cluster, pod) if is_up(pod) else ""
        except ApiError as error:
            if not self.cluster.is_own and is_out_of_reach(error):
                raise Inconclusive(f"The operator's metrics cannot be read through the API server: {error}") from error
            raise
