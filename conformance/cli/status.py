"""`status`: what the kept cluster is, how to use it, and what has happened on it."""

import shlex
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from textwrap import indent

import yaml

from conformance.clusters.providers import attach
from conformance.errors import Inconclusive
from conformance.faults.undo import titles_in_force
from conformance.gpus.sharing import GPU
from conformance.kube.api import NODE, Object
from conformance.kube.objects import is_ready, name_of
from conformance.programs.architecture import Architecture
from conformance.programs.catalog import helm, kubernetes_programs
from conformance.reporting.results import EXIT_FAILED, EXIT_INCOMPLETE, EXIT_PASSED, by_urgency, printable
from conformance.runner.kept import Kept, kubeconfig_path
from conformance.runner.kept_history import judge_recording
from conformance.targets.installed.helm import RELEASE, latest_revision
from conformance.targets.nvidia.offers import allocatable_gpus
from conformance.targets.nvidia.workloads import CLAIM_SPEC, gpu_pod_spec

_LISTED_NODES = 16


def status(parsed: Namespace) -> int:
    kept = Kept.running()
    print(*description(kept), export_line(), sep="\n")
    return _check() if parsed.check else 0


def export_line() -> str:
    return f"export KUBECONFIG={shlex.quote(str(kubeconfig_path()))}"


def description(kept: Kept) -> Iterator[str]:
    cluster = attach(kept.shape, kept.handle)
    nodes, release = cluster.api.get(NODE)["items"], "none"
    with suppress(Inconclusive):
        release = "{}, revision {}, {}".format(RELEASE, *latest_revision(cluster))
    context = yaml.safe_load(kubeconfig_path().read_text())["current-context"]
    facts = {
        "Context": [f"{context}, on {kept.handle['provider']}"],
        "Namespace": [cluster.namespace],
        "Nodes": [*map(_node, nodes[:_LISTED_NODES]), *[f"{len(nodes)} in all"] * (len(nodes) > _LISTED_NODES)],
        "Release": [release],
        "Faults": titles_in_force(cluster) or ["none"],
        "kubectl": [_kubectl(kept)],
        "helm": [str(helm())],
    }
    for name, lines in facts.items():
        yield from (printable(f"{'' if at else name:<11}{line}") for at, line in enumerate(lines))
    yield ""
    yield "A pod with a GPU; `kubectl logs gpu-pod` then shows which:"
    yield "kubectl --namespace default apply -f - <<'EOF'"
    yield yaml.safe_dump_all(_gpu_pod(kept, nodes), default_flow_style=None, sort_keys=False, width=999) + "EOF"
    yield ""


def _node(node: Object) -> str:
    states = ["Ready" if is_ready(node) else "NotReady", *["cordoned"] * bool(node["spec"].get("unschedulable"))]
    return f"{name_of(node)}: " + ", ".join([*states, *(f"{n} {name}" for name, n in allocatable_gpus(node).items())])


def _kubectl(kept: Kept) -> str:
    """A kind cluster may be of another version than the cached one, and its host of another system."""
    if kept.handle["provider"] == "kind":
        return shutil.which("kubectl") or "not on PATH; install it"
    return str(kubernetes_programs(Architecture.of_host()) / "bin/kubectl")


def _gpu_pod(kept: Kept, nodes: list[Object]) -> list[Object]:
    metadata, uses_dra = {"name": "gpu-pod"}, kept.setup.uses_dra
    resource = min((name for node in nodes for name in allocatable_gpus(node)), default=GPU)
    spec = gpu_pod_spec({"resourceClaimName": "gpu-pod"} if uses_dra else None, resource)
    claim = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": dict(metadata),
        "spec": CLAIM_SPEC,
    }
    return [*[claim] * uses_dra, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}]


def _check() -> int:
    since, results = judge_recording()
    print(f"\nThe invariants, on what has happened since {datetime.fromtimestamp(since):%Y-%m-%d %H:%M:%S}:")
    for result in by_urgency(results):
        print(printable(f"{result.verdict.upper():<15}{result.id}") + " (advisory)" * (result.level == "advisory"))
        if result.verdict in ("failed", "inconclusive"):
            print(indent(printable(result.message), "    "))
    required = {result.verdict for result in results if result.level == "required"}
    return EXIT_FAILED if "failed" in required else EXIT_INCOMPLETE if "inconclusive" in required else EXIT_PASSED
