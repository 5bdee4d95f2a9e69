"""Finding the operator or the DRA driver on a cluster that has it already."""

from dataclasses import dataclass
from typing import Any

from conformance.clusters.api import DAEMON_SET, DEPLOYMENT, NODE, POD, RESOURCE_SLICE, Api, Kind, Object
from conformance.errors import UsageError
from conformance.images.oci import REPOSITORY
from conformance.targets.health import offered_gpus
from conformance.targets.nodes import KERNEL_VERSION, has_gpus
from conformance.targets.pod_status import all_containers, all_statuses, environment_of, labels_of, name_of
from conformance.targets.reference import REFERENCE
from conformance.targets.resources import resources_in
from conformance.targets.setups import Feature, Setup
from conformance.targets.target import DRA_DRIVER, OPERATOR
from conformance.timeline.state import State


@dataclass(frozen=True)
class Found:
    name: str
    namespace: str
    setup: Setup
    gpu_nodes: list[str]
    facts: dict[str, Any]  # for a bundle


def discover(api: Api, namespace: str = "") -> Found:
    state = State()

    def read(kind: Kind, scope: str = "") -> list[Object]:
        for each in (api.find(kind, scope) or {"items": []})["items"]:
            state.apply({"type": "object", "change": "ADDED", "object": each | {"kind": kind.name}})
        return state.all(kind)

    operators = [each for each in read(DEPLOYMENT, namespace) if _template_labels(each).get("app") == "gpu-operator"]
    daemon_sets = read(DAEMON_SET, namespace)
    mains = operators or [each for each in daemon_sets if _runs(each, "gpu-kubelet-plugin")]
    homes = sorted({each["metadata"]["namespace"] for each in mains})
    if not homes:
        raise UsageError(f"there is no GPU Operator or DRA driver in {namespace or 'this cluster'}; check --context")
    if homes[1:]:
        raise UsageError(f"there are installations in {' and '.join(homes)}; choose one with --namespace")
    features = tuple(each for each in Feature if operators and read(each.kind))
    if operators and not features:
        raise UsageError(f"the operator in {homes[0]} has no ClusterPolicy or GPUCluster; create one")
    nodes, pods = list(filter(has_gpus, read(NODE))), read(POD, homes[0])
    read(RESOURCE_SLICE)
    is_reference = any("DEFECTS" in environment_of(box) for box in all_containers(mains[0]["spec"]["template"]))
    name = REFERENCE if is_reference else "gpu-operator" if operators else DRA_DRIVER
    images = {each["image"]: each.get("imageID", "") for pod in pods for each in all_statuses(pod)}
    facts = {
        **_real_and_mocked(sorted(images), nodes, daemon_sets, is_reference),
        "chart": {"revision": labels_of(mains[0]).get("helm.sh/chart", ""), "digest": ""},
        "images": images,
        "values": {f"{each['kind']} {name_of(each)}": each["spec"] for each in resources_in(state)},
        "inventory": {"nodes": {name_of(node): _inventory(node, state) for node in nodes}},
    }
    return Found(name, homes[0], Setup(features), list(map(name_of, nodes)), facts)


def _real_and_mocked(images: list[str], nodes: list[Object], daemon_sets: list[Object], is_reference: bool) -> Object:
    """Only known mocks can be told: this suite's and NVIDIA's nvml-mock."""
    ours = [
        image for image in images if image.startswith(REPOSITORY) and (is_reference or f"/{OPERATOR}:" not in image)
    ]
    has_mock_gpus = any(labels_of(node).get(KERNEL_VERSION, "").endswith("-mock") for node in nodes)
    has_mock_gpus |= any("nvml-mock" in f"{name_of(each)} {_template_labels(each)}" for each in daemon_sets)
    real = ["Kubernetes", *(image for image in images if image not in ours)]
    return {
        "real": real + ["GPUs, for all that the API shows"] * (not has_mock_gpus),
        "mocked": ["GPUs"] * has_mock_gpus + ours,
    }


def _inventory(node: Object, state: State) -> Object:
    system = {key: value for key, value in node["status"].get("nodeInfo", {}).items() if not key.endswith("ID")}
    labels = {key: value for key, value in labels_of(node).items() if key.startswith("nvidia.com/")}
    return {"gpus": offered_gpus(node, state), "system": system, "labels": labels}


def _template_labels(workload: Object) -> dict[str, str]:
    return labels_of(workload["spec"]["template"])


def _runs(workload: Object, program: str) -> bool:
    return any(
        program in str([box.get("command"), box.get("args")]) for box in all_containers(workload["spec"]["template"])
    )
