"""`gpu-feature-discovery`: publishes the node's GPU labels for Node Feature Discovery, in a file or a NodeFeature."""

import os

from conformance.gpus.sharing import feature_labels, version_labels
from mocks.node.feature_labels import FILES, NODE_NAME_LABEL
from mocks.operands.configs import plugin_config
from mocks.operands.kube import Kube, Object
from mocks.operands.lifetime import exit_on_sigterm, reloads
from mocks.operands.nvml import Nvml
from mocks.operands.own_node import required

_SECONDS = 60


def owners_of_the_labels(kube: Kube, namespace: str) -> list[Object]:
    """Its DaemonSet and its pod."""
    if not (name := os.environ.get("POD_NAME")):
        return []
    pod = kube.get(f"/api/v1/namespaces/{namespace}/pods/{name}")["metadata"]
    owners = [*pod.get("ownerReferences", ()), pod | {"apiVersion": "v1", "kind": "Pod"}]
    return [{key: owner[key] for key in ("apiVersion", "kind", "name", "uid")} for owner in owners]


def publish_node_feature(labels: dict[str, str]) -> None:
    kube, node, namespace = Kube(), required("NODE_NAME"), required("NAMESPACE")
    features, name = (
        f"/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{namespace}/nodefeatures",
        f"nvidia-features-for-{node}",
    )
    metadata: Object = {"name": name, "labels": {NODE_NAME_LABEL: node}}
    metadata["ownerReferences"] = owners_of_the_labels(kube, namespace)
    if stored := kube.find(f"{features}/{name}"):
        updated = stored | {"metadata": stored["metadata"] | metadata, "spec": {"labels": labels}}
        kube.request("PUT", f"{features}/{name}", updated)
    else:
        kind = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature"}
        kube.request("POST", features, kind | {"metadata": metadata, "spec": {"labels": labels}})


def publish_file(labels: dict[str, str]) -> None:
    FILES.mkdir(parents=True, exist_ok=True)
    (FILES / ".gfd").write_text("".join(f"{name}={value}\n" for name, value in labels.items()))
    (FILES / ".gfd").replace(FILES / "gfd")


def main() -> None:
    exit_on_sigterm()
    uses_api = os.environ.get("GFD_USE_NODE_FEATURE_API", os.environ.get("USE_NODE_FEATURE_API")) == "true"
    published = None
    try:
        for reload in reloads():
            nvml = Nvml()
            labels = feature_labels(nvml.layout(), plugin_config())
            labels |= version_labels(*nvml.versions()) if labels else {}
            if labels != published:
                (publish_node_feature if uses_api else publish_file)(published := labels)
                print(*(f"{name}={value}" for name, value in labels.items()))
            reload.wait(_SECONDS)
    finally:
        (FILES / "gfd").unlink(missing_ok=True)


if __name__ == "__main__":
    main()
