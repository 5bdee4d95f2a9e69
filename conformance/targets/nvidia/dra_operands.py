"""The DRA driver's two workloads. Their containers identify them, because old charts gave both the same labels."""

from conformance.clusters.cluster import Cluster
from conformance.kube.api import POD, Object
from conformance.kube.metrics import samples
from conformance.kube.objects import container_statuses, describe_container, name_of, runs
from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.allocatable import nodes_offer
from conformance.targets.setups import CONTROLLER_SETTINGS, NAMESPACE
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline


class Plugins(Operand):
    def __init__(self, cluster: Cluster, timeline: Timeline) -> None:
        super().__init__("the DRA plugin", {}, cluster, timeline)

    def offer(self, gpus_per_node: int) -> Check:
        expected = f"{gpus_per_node} GPUs per node are published and free of taints"
        return nodes_offer(lambda _: gpus_per_node, through_dra=True).named(expected)

    def _selects(self, pod: Object) -> bool:
        return _has_container(pod, "gpus")


class Controller(Operand):
    def __init__(self, cluster: Cluster, timeline: Timeline) -> None:
        super().__init__("the ComputeDomain controller", {}, cluster, timeline, pod_count=1)

    @property
    def serves_configured_metrics(self) -> Check:
        port, path = CONTROLLER_SETTINGS["HTTP_ENDPOINT"], CONTROLLER_SETTINGS["METRICS_PATH"]

        def read(state: State) -> Object:
            urls = [f"{POD.path(NAMESPACE, name_of(pod) + port)}/proxy{path}" for pod in self.pods(state)]
            try:
                return {"series": sum(len(samples(self.cluster.api.text(url))) for url in urls)}
            except ValueError:
                return {"error": "its page is not in Prometheus's format"}

        source = Source("the controller's metrics", read)

        def look(state: State) -> Finding:
            page = state.observations[source.name]
            return Finding(bool(page.get("series")), page.get("error") or f"it has {page['series']} series")

        return Check(f"{self.title} serves metrics at {port}{path}", look, (source,))

    def exits(self) -> tuple[Check, Check]:
        """That the present container has ended with 0, and that it has ended otherwise."""
        before = {run for pod in self.pods(self.timeline.state) for run in runs(pod)}

        def ended(cleanly: bool) -> Check:
            def look(state: State) -> Finding:
                statuses = [status for pod in self.pods(state) for status in container_statuses(pod)]
                ends = [
                    status.get(key, {}).get("terminated", {}) for status in statuses for key in ("state", "lastState")
                ]
                codes = [end["exitCode"] for end in ends if end.get("containerID") in before]
                seen = ", ".join(map(describe_container, statuses))
                return Finding(bool(codes) and (codes[0] == 0) == cleanly, seen)

            return Check(f"{self.title} exits with 0", look)

        return ended(cleanly=True), ended(cleanly=False)

    def _selects(self, pod: Object) -> bool:
        return _has_container(pod, "compute-domain")


def _has_container(pod: Object, name: str) -> bool:
    return any(container["name"] == name for container in pod["spec"]["containers"])
