"""What an administrator would find by logging in to the GPU nodes."""

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


def nodes_report(cluster: Cluster, expected: str, **facts: object) -> Check:
    source = Source("nodes", lambda _: {node: control_kernel(cluster, node, "status") for node in cluster.nodes})

    def look(state: State) -> Finding:
        reports = state.observations[source.name]
        return Finding(all(facts.items() <= report.items() for report in reports.values()), str(reports))

    return Check(expected, look, (source,))
