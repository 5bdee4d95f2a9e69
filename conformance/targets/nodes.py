"""What an administrator would find by logging in to the GPU nodes."""

from collections.abc import Callable
from typing import Any

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


def nodes_report(cluster: Cluster, expected: str, **facts: object) -> Check:
    return _on_every_node(cluster, expected, lambda report: facts.items() <= report.items())


def nodes_have_fault(cluster: Cluster, name: str) -> Check:
    expected = "the loaded module shows the fault"
    return _on_every_node(cluster, expected, lambda report: report["loaded"] and name in report["faults"])


def _on_every_node(cluster: Cluster, expected: str, holds: Callable[[dict[str, Any]], bool]) -> Check:
    source = Source("nodes", lambda _: {node: control_kernel(cluster, node, "status") for node in cluster.nodes})

    def look(state: State) -> Finding:
        reports = state.observations[source.name]
        return Finding(all(map(holds, reports.values())), str(reports))

    return Check(expected, look, (source,))
