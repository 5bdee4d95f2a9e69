"""`nvidia-mig-manager`: lays out the GPUs as the node's label says, while the operands that use them are paused."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from conformance.gpus import mig
from conformance.gpus.gpu import Unworkable, named_entries
from conformance.gpus.pauses import FOR_MIG
from mocks.node import partitions
from mocks.node.kernel import Kernel
from mocks.operands.configs import read_config
from mocks.operands.kube import Kube, KubeError
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operands.nvml import Nvml
from mocks.operands.own_node import OwnNode, required


def publish(config: Any, node: str) -> None:
    """A generated configuration is shown to administrators."""
    kube, base = Kube(), f"/api/v1/namespaces/{required('POD_NAMESPACE')}"
    pod = kube.get(f"{base}/pods/{required('POD_NAME')}")["metadata"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": pod["uid"]}
    metadata = {"name": f"{node}-mig-config", "ownerReferences": [owner]}
    manifest = {"metadata": metadata, "data": {"config.yaml": json.dumps(config)}}
    if kube.find(f"{base}/configmaps/{metadata['name']}"):
        kube.request("PUT", f"{base}/configmaps/{metadata['name']}", manifest)
    else:
        kube.request("POST", f"{base}/configmaps", manifest)


def reconfigure(node: OwnNode, config: Any, name: str) -> None:
    kernel = Kernel()
    named_entries(config, "mig-configs", name)
    present = partitions.gpus_of(kernel)
    try:
        if mig.laid_out(present, config, name) == present:
            return node.resume(FOR_MIG)
    except Unworkable:
        pass  # the real one learns that a layout does not fit only by trying it
    node.label({mig.STATE_LABEL: "pending"})
    with node.pausing(FOR_MIG):
        if kernel.in_use:
            raise Unworkable("a GPU is in use by another client")
        partitions.set_mig(kernel, gpus := mig.laid_out(present, config, name))
        partitions.make_capability_files(Path(os.environ.get("DEV_ROOT_CTR_PATH", "/"), "dev"), gpus)
        for pod in node.pods():
            if pod["metadata"].get("labels", {}).get("app") == "nvidia-operator-validator":
                Kube().request("DELETE", f"/api/v1/namespaces/{node.namespace}/pods/{pod['metadata']['name']}")
    return None


def main() -> None:
    exit_on_sigterm()
    node = OwnNode(os.environ.get("DEFAULT_GPU_CLIENTS_NAMESPACE", "default"))
    file, generated = os.environ.get("CONFIG_FILE"), mig.generated_config(Nvml().layout())
    for path in filter(None, (file, os.environ.get("GPU_CLIENTS_FILE"), os.environ.get("HOST_ROOT_MOUNT", "/host"))):
        if not os.path.exists(path):
            sys.exit(f"{path} does not exist")
    try:
        if not file:
            publish(generated, node.name)
    except KubeError as error:
        print(f"cannot publish the configuration: {error}")
    for name in filter(None, node.values_of(mig.LABEL)):
        try:
            reconfigure(node, read_config(file) if file else generated, name)
        except Unworkable as error:
            print(f"cannot apply {name}: {error}")
            node.label({mig.STATE_LABEL: "failed"})
        else:
            node.label({mig.STATE_LABEL: "success"})


if __name__ == "__main__":
    main()
