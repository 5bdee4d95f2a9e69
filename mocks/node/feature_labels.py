"""Node Feature Discovery, as far as it carries the labels of others to the node: from files and from NodeFeatures."""

import os
import time
from contextlib import suppress
from pathlib import Path

from conformance.gpus.sharing import FEATURE_LABELS
from mocks.operands.kube import Kube, KubeError
from mocks.operands.lifetime import exit_on_sigterm

FILES = Path("/etc/kubernetes/node-feature-discovery/features.d")
NODE_NAME_LABEL = "nfd.node.kubernetes.io/node-name"


def published_labels(kube: Kube, node: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for file in sorted(FILES.glob("[!.]*")):
        with suppress(OSError):  # it is being replaced
            labels |= dict(line.split("=", 1) for line in file.read_text().splitlines() if "=" in line)
    features = kube.get(f"/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures?labelSelector={NODE_NAME_LABEL}={node}")
    return labels | {key: value for item in features["items"] for key, value in item["spec"].get("labels", {}).items()}


def label_node(kube: Kube, node: str) -> None:
    labels, stored = published_labels(kube, node), kube.get(f"/api/v1/nodes/{node}")["metadata"]
    earlier = set(filter(None, stored.get("annotations", {}).get(FEATURE_LABELS, "").split(",")))
    if earlier != labels.keys() or not labels.items() <= stored["labels"].items():
        annotations = {FEATURE_LABELS: ",".join(sorted(labels)) or None}
        change = {"labels": dict.fromkeys(earlier) | labels, "annotations": annotations}
        kube.merge(f"/api/v1/nodes/{node}", {"metadata": change})


def main() -> None:
    exit_on_sigterm()
    kube = Kube()
    while True:
        try:
            label_node(kube, os.environ["NODE_NAME"])
        except KubeError as error:
            print(error)
        time.sleep(1)


if __name__ == "__main__":
    main()
