"""Finding the operator or the DRA driver on a cluster that has it already."""

from dataclasses import dataclass, field
from typing import Any

from conformance.errors import UsageError
from conformance.images.oci import REPOSITORY
from conformance.kube.api import DAEMON_SET, DEPLOYMENT, NODE, POD, RESOURCE_SLICE, Api, Kind, Object, served
from conformance.kube.objects import all_containers, all_statuses, environment_of, labels_of, name_of
from conformance.targets.installed.resources import resources_in
from conformance.targets.nvidia.census import Census, GpuNode
from conformance.targets.nvidia.gpu_models import hardware_of
from conformance.targets.nvidia.nodes import KERNEL_VERSION
from conformance.targets.setups import DRA_PLUGIN, Feature, Setup
from conformance.targets.sources.membership import DOMAIN_PLUGIN, is_operator, runs_program
from conformance.targets.sources.reference import REFERENCE
from conformance.targets.target import DRA_DRIVER, OPERATOR
from conformance.timeline.state import State


@dataclass(frozen=True)
class Found:
    name: str
    namespace: str
    setup: Setup
    gpu_nodes: list[str]
    facts: dict[str, Any]  # for a bundle
    cordoned: frozenset[str] = frozenset()
    left_out: dict[str, str] = field(default_factory=dict)  # GPU nodes that are not judged, with the reason


def discover(api: Api, namespace: str = "") -> Found:
    state = State()

    def read(kind: Kind, scope: str = "") -> list[Object]:
        for found in (api.find(kind, scope) or {"items": []})["items"]:
            state.apply({"type": "object", "change": "ADDED", "object": found | {"kind": kind.name}})
        return state.all(kind)

    operators = [found for found in read(DEPLOYMENT, namespace) if is_operator(found["spec"]["template"])]
    operators = [operator for operator in operators if operator["spec"].get("replicas", 1)] or operators
    daemon_sets = read(DAEMON_SET, namespace)
    mains = operators or list(filter(_is_dra_plugin, daemon_sets))
    homes = sorted({workload["metadata"]["namespace"] for workload in mains})
    if not homes:
        raise UsageError(f"there is no GPU Operator or DRA driver in {namespace or 'this cluster'}; check --context")
    if homes[1:]:
        raise UsageError(f"there are installations in {' and '.join(homes)}; choose one with --namespace")
    features = tuple(feature for feature in Feature if operators and read(feature.kind))
    if operators and not features:
        raise UsageError(f"the operator in {homes[0]} has no ClusterPolicy or GPUCluster; create one")
    state.namespace = homes[0]
    read(NODE)
    read(POD, homes[0])
    if slices := served(api, RESOURCE_SLICE):
        read(slices)
    census = Census(state)
    nodes, pods = [found.node for found in census.nodes], census.pods
    is_reference = any("DEFECTS" in environment_of(box) for box in all_containers(mains[0]["spec"]["template"]))
    name = REFERENCE if is_reference else "gpu-operator" if operators else DRA_DRIVER
    images = {status["image"]: status.get("imageID", "") for pod in pods for status in all_statuses(pod)}
    facts = {
        **_real_and_mocked(sorted(images), nodes, daemon_sets, is_reference),
        "chart": {"revision": labels_of(mains[0]).get("helm.sh/chart", ""), "digest": ""},
        "images": images,
        "values": {f"{resource['kind']} {name_of(resource)}": resource["spec"] for resource in resources_in(state)},
        "hardware": hardware_of(census.served, state),
        "inventory": {"nodes": {node.name: _inventory(node) for node in census.nodes}},
    }
    cordoned = frozenset(name_of(node) for node in nodes if node["spec"].get("unschedulable"))
    left_out = {node.name: node.left_out for node in census.nodes if node.left_out}
    return Found(name, homes[0], Setup(features), list(map(name_of, nodes)), facts, cordoned, left_out)


def _real_and_mocked(images: list[str], nodes: list[Object], daemon_sets: list[Object], is_reference: bool) -> Object:
    """Only known mocks can be told: this suite's and NVIDIA's nvml-mock."""
    ours = [
        image for image in images if image.startswith(REPOSITORY) and (is_reference or f"/{OPERATOR}:" not in image)
    ]
    has_mock_gpus = any(labels_of(node).get(KERNEL_VERSION, "").endswith("-mock") for node in nodes)
    has_mock_gpus |= any(
        "nvml-mock" in f"{name_of(daemon_set)} {_template_labels(daemon_set)}" for daemon_set in daemon_sets
    )
    real = ["Kubernetes", *(image for image in images if image not in ours)]
    return {
        "real": real + ["GPUs, for all that the API shows"] * (not has_mock_gpus),
        "mocked": ["GPUs"] * has_mock_gpus + ours,
    }


def _inventory(found: GpuNode) -> Object:
    node, left_out = found.node, {"left_out": found.left_out} if found.left_out else {}
    system = {key: value for key, value in node["status"].get("nodeInfo", {}).items() if not key.endswith("ID")}
    labels = {key: value for key, value in labels_of(node).items() if key.startswith("nvidia.com/")}
    return {"gpus": found.offer.devices, "system": system, "labels": labels} | left_out


def _template_labels(workload: Object) -> dict[str, str]:
    return labels_of(workload["spec"]["template"])


def _is_dra_plugin(daemon_set: Object) -> bool:
    return any(runs_program(daemon_set["spec"]["template"], program) for program in (DRA_PLUGIN, DOMAIN_PLUGIN))
