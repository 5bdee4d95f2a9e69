"""`driver-manager uninstall_driver`: clears the way for a new driver container, or for passthrough."""

import os
import subprocess
import sys
import time

from conformance.gpus.evictions import may_evict, pods_to_evict
from conformance.gpus.pauses import DEPLOY, FOR_A_DRIVER, OF_SANDBOXES, OF_THE_DRA_PLUGIN, PAUSES_WITHOUT_A_MODULE
from mocks.node.kernel import Kernel
from mocks.operands.driver import withdraw
from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.lifetime import exit_on_sigterm, wait_for
from mocks.operands.own_node import OwnNode

_SECONDS_TO_BE_REMOVED = 60


def has_host_driver() -> bool:
    return os.path.isdir("/host") and not subprocess.run(["chroot", "/host", "nvidia-smi", "-L"]).returncode


def evict(pod: Object) -> bool:
    """Return whether it is gone. A disruption budget may refuse for a while."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    kube, path = Kube(), f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name}"
    if (kube.find(path) or {}).get("metadata", {}).get("uid") != uid:
        return True
    try:
        kube.request(
            "POST", f"{path}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        )
    except KubeError as error:
        if error.status not in (404, 429):
            raise
    return False


def clear_the_way(node: OwnNode, kernel: Kernel, evicts: bool) -> None:
    digest = os.environ.get("DRIVER_CONFIG_DIGEST")
    must_unload = not (digest and kernel.loaded and kernel.digest == digest)
    if kernel.loaded:
        node.pause(FOR_A_DRIVER)
        if must_unload and evicts:
            node.patch({"spec": {"unschedulable": True}})
            pods = pods_to_evict(node.pods(everywhere=True), os.environ)
            wait_for("the GPU pods to leave", lambda: [*map(evict, pods)].count(False) == 0)
    elif os.environ.get(PAUSES_WITHOUT_A_MODULE):
        node.pause(OF_SANDBOXES)
    node.pause(OF_THE_DRA_PLUGIN)
    if must_unload:
        withdraw(kernel)
        kernel.set_vfio(False)


def main() -> None:
    exit_on_sigterm()
    kernel, node = Kernel(), OwnNode(os.environ.get("OPERATOR_NAMESPACE", "gpu-operator"))
    if has_host_driver():
        node.label({f"{DEPLOY}driver": "pre-installed"})
        time.sleep(_SECONDS_TO_BE_REMOVED)
        sys.exit("the node has a driver of its own")
    evicts = may_evict(node.get()["metadata"].get("annotations", {}), os.environ)
    try:
        clear_the_way(node, kernel, evicts)
    finally:
        if evicts and node.get()["spec"].get("unschedulable"):
            node.patch({"spec": {"unschedulable": None}})
        node.resume(FOR_A_DRIVER, OF_THE_DRA_PLUGIN)


if __name__ == "__main__":
    main()
