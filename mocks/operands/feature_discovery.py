"""`gpu-feature-discovery`: writes the node's GPU labels where Node Feature Discovery would read them."""

import os
from pathlib import Path

from mocks.operands.kube import Kube, KubeError
from mocks.operands.lifetime import exit_on_sigterm, idle
from mocks.operands.nvml import Nvml

_OUTPUT = Path("/etc/kubernetes/node-feature-discovery/features.d/gfd")


def publish_node_feature(labels: dict[str, str]) -> None:
    """The requests that the real program makes with USE_NODE_FEATURE_API."""
    kube, name = Kube(), f"nvidia-features-for-{os.environ['NODE_NAME']}"
    features = f"/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{os.environ['NAMESPACE']}/nodefeatures"
    if stored := kube.find(f"{features}/{name}"):
        kube.request("PUT", f"{features}/{name}", stored | {"spec": {"labels": labels}})
    else:
        kind = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature"}
        kube.request("POST", features, kind | {"metadata": {"name": name}, "spec": {"labels": labels}})


def main() -> None:
    exit_on_sigterm()
    gpus = Nvml().gpus()
    labels: dict[str, object] = {"count": len(gpus)}
    if gpus:
        labels |= {"product": gpus[0].name.replace(" ", "-"), "memory": gpus[0].memory_mib}
    _OUTPUT.parent.mkdir(parents=True, exist_ok=True)
    _OUTPUT.write_text("".join(f"nvidia.com/gpu.{name}={value}\n" for name, value in labels.items()))
    print(_OUTPUT.read_text(), end="")
    if os.environ.get("USE_NODE_FEATURE_API") == "true":
        try:
            publish_node_feature({f"nvidia.com/gpu.{name}": str(value) for name, value in labels.items()})
        except KubeError as error:  # Node Feature Discovery is not installed, so 404 is the best answer
            print(error)
    idle()


if __name__ == "__main__":
    main()
