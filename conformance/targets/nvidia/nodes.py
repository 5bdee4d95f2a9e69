"""What an administrator would find by logging in to the GPU nodes."""

import re
import time
from collections.abc import Callable
from typing import Any

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel, control_machine
from conformance.clusters.pool_members import gpus_of
from conformance.images.oci import REPOSITORY
from conformance.kube.api import NODE, Object
from conformance.kube.objects import labels_of
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_HAS_GPUS = re.compile(r"feature\.node\.kubernetes\.io/pci-(030[02]_)?10de\.present|nvidia\.com/gpu\.present")
OS_VERSION = "feature.node.kubernetes.io/system-os_release.VERSION_ID"
KERNEL_VERSION = "feature.node.kubernetes.io/kernel-version.full"


def gpu_nodes(state: State) -> list[Object]:
    return list(filter(has_gpus, state.all(NODE)))


def has_gpus(node: Object) -> bool:
    return any(value == "true" and _HAS_GPUS.fullmatch(key) for key, value in labels_of(node).items())


def remove_node(cluster: Cluster, node: str) -> None:
    control_machine(cluster, node, "power-off")
    cluster.api.delete(NODE, "", node)


def module_of(node: str) -> str:
    """The name of the observations of that node's kernel module."""
    return f"the module of {node}"


def module_journal(cluster: Cluster, node: str) -> list[Object]:
    """Each load and unload so far, by our clock."""
    answer = control_kernel(cluster, node, "journal")
    skew = time.time() - answer["now"]
    skew = skew if abs(skew) > 1 else 0  # less may be the delay of the answer
    return [entry | {"at": round(entry["at"] + skew, 3)} for entry in answer["journal"]]


def offer_images_as(cluster: Cluster, renamed: Callable[[str], str]) -> None:
    """Give the images that the nodes have a second name, as if another version had been published."""
    ctr = ["ctr", "-n", "k8s.io", "images"]
    for node in cluster.nodes:
        ours = [name for name in cluster.run(node, [*ctr, "list", "-q"]).split() if name.startswith(REPOSITORY)]
        for name in ours:
            if renamed(name) not in ours:
                cluster.run(node, [*ctr, "tag", "--force", name, renamed(name)])


def nodes_report(cluster: Cluster, expected: str, **facts: object) -> Check:
    return _on_every_node(cluster, expected, lambda _, report: facts.items() <= report.items())


def nodes_have_their_gpus(cluster: Cluster) -> Check:
    expected = "the module is loaded, and every GPU is on the bus"
    return _on_every_node(
        cluster, expected, lambda node, report: report["loaded"] and report["gpus"] == gpus_of(cluster, node)
    )


def nodes_have_fault(cluster: Cluster, name: str) -> Check:
    expected = "the loaded module shows the fault"
    return _on_every_node(cluster, expected, lambda _, report: report["loaded"] and name in report["faults"])


def _on_every_node(cluster: Cluster, expected: str, holds: Callable[[str, dict[str, Any]], bool]) -> Check:
    source = Source("nodes", lambda _: {node: control_kernel(cluster, node, "status") for node in cluster.nodes})

    def look(state: State) -> Finding:
        reports = state.observations[source.name]
        return Finding(all(holds(node, report) for node, report in reports.items()), str(reports))

    return Check(expected, look, (source,))
