"""The reconcile loop. It polls, but like a real controller acts only when an input changed or it asked to retry."""

import time
from collections.abc import Callable

from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operator.cluster_policy import render_cluster_policy
from mocks.operator.driver import MissingSecret, render_nvidia_driver
from mocks.operator.gpu_cluster import render_gpu_cluster
from mocks.operator.pods import GPU_NODE_LABEL
from mocks.operator.settings import DEFECTS, NAMESPACE, Refusal

Render = Callable[[Kube, Object], list[Object]]
_RENDERERS: dict[str, Render] = {
    "/apis/nvidia.com/v1/clusterpolicies": render_cluster_policy,
    "/apis/nvidia.com/v1alpha1/nvidiadrivers": render_nvidia_driver,
    "/apis/nvidia.com/v1alpha1/gpuclusters": render_gpu_cluster,
}
_COLLECTIONS = {
    "DaemonSet": f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets",
    "Deployment": f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments",
    "Service": f"/api/v1/namespaces/{NAMESPACE}/services",
    "DeviceClass": "/apis/resource.k8s.io/v1/deviceclasses",
}


def reconcile(kube: Kube, path: str, resource: Object, render: Render) -> bool:
    """Return whether to try again even if nothing changes. A new DaemonSet may be gone again by the next poll."""
    try:
        manifests = render(kube, resource)
    except Refusal as refusal:
        for_secret = isinstance(refusal, MissingSecret)
        stale = for_secret and "stale-secret-status" in DEFECTS
        state = resource.get("status", {}).get("state", "notReady") if stale else "notReady"
        kube.merge(f"{path}/status", {"status": _status(state, "ReconcileFailed", str(refusal))})
        return for_secret and "no-secret-retry" not in DEFECTS
    applied = [_apply(kube, manifest, resource) for manifest in manifests]
    waiting = [each["metadata"]["name"] for each in applied if each["kind"] == "DaemonSet" and not _rolled_out(each)]
    status = (
        _status("notReady", "OperandNotReady", f"waiting for {', '.join(waiting)}") if waiting else _status("ready")
    )
    kube.merge(f"{path}/status", {"status": status | {"generationRolledOut": resource["metadata"]["generation"]}})
    return any(each["kind"] == "DaemonSet" and "observedGeneration" not in each["status"] for each in applied)


def _apply(kube: Kube, manifest: Object, owner: Object) -> Object:
    identity = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    manifest["metadata"]["ownerReferences"] = [identity | {"controller": True}]
    path = f"{_COLLECTIONS[manifest['kind']]}/{manifest['metadata']['name']}?fieldManager=reference&force=true"
    return kube.request("PATCH", path, manifest, "application/apply-patch+yaml")


def _rolled_out(daemon_set: Object) -> bool:
    status = daemon_set["status"]
    counts = {status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")}
    return status.get("observedGeneration") == daemon_set["metadata"]["generation"] and len(counts) == 1


def _status(state: str, error_reason: str = "", message: str = "") -> Object:
    ready = {"type": "Ready", "status": str(not error_reason), "reason": "Error" if error_reason else "Reconciled"}
    error = {"type": "Error", "status": str(bool(error_reason)), "reason": error_reason or "Ready", "message": message}
    return {"state": state, "conditions": [ready, error]}


def label_gpu_nodes(kube: Kube) -> list[Object]:
    nodes: list[Object] = kube.get("/api/v1/nodes?labelSelector=feature.node.kubernetes.io/pci-10de.present")["items"]
    for node in nodes:
        if GPU_NODE_LABEL not in node["metadata"]["labels"] and "vacuous-ready" not in DEFECTS:
            kube.merge(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"labels": {GPU_NODE_LABEL: "true"}}})
    return nodes


def reconcile_changed(kube: Kube, reconciled: dict[str, object]) -> None:
    labels = [node["metadata"]["labels"] for node in label_gpu_nodes(kube)]
    daemon_sets = [each["metadata"] for each in kube.get(_COLLECTIONS["DaemonSet"])["items"]]
    daemon_sets = [each for each in daemon_sets if "ownerReferences" in each]
    for collection, render in _RENDERERS.items():
        for resource in kube.get(collection)["items"]:
            name, uid, generation = (resource["metadata"][key] for key in ("name", "uid", "generation"))
            owned = [each["resourceVersion"] for each in daemon_sets if each["ownerReferences"][0]["uid"] == uid]
            inputs = (generation, labels, owned)
            if reconciled.get(uid) != inputs:
                retry = reconcile(kube, f"{collection}/{name}", resource, render)
                reconciled[uid] = None if retry else inputs


def main() -> None:
    exit_on_sigterm()
    kube = Kube()
    reconciled: dict[str, object] = {}
    while True:
        try:
            reconcile_changed(kube, reconciled)
        except KubeError as error:
            print(f"will retry: {error}")
        time.sleep(0.5)


if __name__ == "__main__":
    main()
