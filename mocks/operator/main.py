"""The reconcile loop. Like a real controller it acts only when an input changed or it asked to retry."""

from collections import defaultdict
from collections.abc import Callable

from mocks.operands.kube import Kube, KubeError, Object
from mocks.operands.lifetime import exit_on_sigterm
from mocks.operator.changes import Changes
from mocks.operator.cluster_policy import render_cluster_policy
from mocks.operator.driver import DRIVERS, POLICIES, MissingSecret, render_nvidia_driver
from mocks.operator.gpu_cluster import render_gpu_cluster
from mocks.operator.placement import set_deploy_labels
from mocks.operator.pods import GPU_NODE_LABEL
from mocks.operator.settings import DEFECTS, NAMESPACE, Refusal
from mocks.operator.sharing import MissingConfigMap

Render = Callable[[Kube, Object], list[Object]]
_RENDERERS: dict[str, Render] = {
    POLICIES: render_cluster_policy,
    DRIVERS: render_nvidia_driver,
    "/apis/nvidia.com/v1alpha1/gpuclusters": render_gpu_cluster,
}
_COLLECTIONS = {
    "DaemonSet": f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets",
    "Deployment": f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments",
    "Service": f"/api/v1/namespaces/{NAMESPACE}/services",
    "DeviceClass": "/apis/resource.k8s.io/v1/deviceclasses",
}
_NODES, _RETRY_SECONDS, _INVALID = "/api/v1/nodes", 0.5, 422


def reconcile(kube: Kube, path: str, resource: Object, render: Render, owned: dict[str, Object]) -> bool:
    """Return whether to try again even if nothing changes. A new DaemonSet may be gone again by the next look."""
    try:
        manifests = {_path_of(manifest): manifest for manifest in render(kube, resource)}
        applied = [_apply(kube, manifest, resource) for manifest in manifests.values()]
    except Refusal as refusal:
        for_secret = isinstance(refusal, MissingSecret)
        stale = for_secret and "stale-secret-status" in DEFECTS
        state = resource.get("status", {}).get("state", "notReady") if stale else "notReady"
        kube.merge(f"{path}/status", {"status": _status(state, "ReconcileFailed", str(refusal))})
        return isinstance(refusal, MissingConfigMap) or (for_secret and "no-secret-retry" not in DEFECTS)
    for unwanted in sorted(owned.keys() - manifests.keys()):
        if not ("keeps-services" in DEFECTS and "/services/" in unwanted):
            kube.request("DELETE", unwanted)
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
    path = f"{_path_of(manifest)}?fieldManager=reference&force=true"
    try:
        return kube.request("PATCH", path, manifest, "application/apply-patch+yaml")
    except KubeError as error:
        if error.status == _INVALID and " is invalid: " in str(error):
            raise Refusal(str(error)) from error
        raise


def _path_of(manifest: Object) -> str:
    return f"{_COLLECTIONS[manifest['kind']]}/{manifest['metadata']['name']}"


def _rolled_out(daemon_set: Object) -> bool:
    status = daemon_set["status"]
    counts = {status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")}
    return status.get("observedGeneration") == daemon_set["metadata"]["generation"] and len(counts) == 1


def _status(state: str, error_reason: str = "", message: str = "") -> Object:
    ready = {"type": "Ready", "status": str(not error_reason), "reason": "Error" if error_reason else "Reconciled"}
    error = {"type": "Error", "status": str(bool(error_reason)), "reason": error_reason or "Ready", "message": message}
    return {"state": state, "conditions": [ready, error]}


def label_gpu_nodes(kube: Kube, has_just_started: bool) -> list[Object]:
    nodes: list[Object] = kube.get(f"{_NODES}?labelSelector=feature.node.kubernetes.io/pci-10de.present")["items"]
    unlabelled = [node for node in nodes if GPU_NODE_LABEL not in node["metadata"]["labels"]]
    if "vacuous-ready" not in DEFECTS and (has_just_started or "labels-only-at-start" not in DEFECTS):
        for node in unlabelled:
            kube.merge(f"{_NODES}/{node['metadata']['name']}", {"metadata": {"labels": {GPU_NODE_LABEL: "true"}}})
    for node in nodes if "patches-every-node" in DEFECTS else ():
        kube.merge(f"{_NODES}/{node['metadata']['name']}", {})
    return nodes


def reconcile_changed(kube: Kube, reconciled: dict[str, object]) -> bool:
    """Return whether to try again."""
    nodes = label_gpu_nodes(kube, not reconciled)
    labels, again = [node["metadata"]["labels"] for node in nodes], False
    by_owner: defaultdict[str, dict[str, Object]] = defaultdict(dict)
    for collection in _COLLECTIONS.values():
        for metadata in (found["metadata"] for found in (kube.find(collection) or {}).get("items", [])):
            for owner in metadata.get("ownerReferences", []):
                by_owner[owner["uid"]][f"{collection}/{metadata['name']}"] = metadata
    resources = {collection: kube.get(collection)["items"] for collection in _RENDERERS}
    for policy in resources[POLICIES][:1]:
        set_deploy_labels(kube, policy.get("spec", {}), nodes)
    specs = [resource.get("spec") for listed in resources.values() for resource in listed]  # drivers can be rivals
    for collection, render in _RENDERERS.items():
        for resource in resources[collection]:
            name, uid, generation = (resource["metadata"][key] for key in ("name", "uid", "generation"))
            inputs = (generation, specs, labels, [metadata["resourceVersion"] for metadata in by_owner[uid].values()])
            if reconciled.get(uid) != inputs and "deletionTimestamp" not in resource["metadata"]:
                reconciled[uid] = None
                if reconcile(kube, f"{collection}/{name}", resource, render, by_owner[uid]):
                    again = True
                else:
                    reconciled[uid] = inputs
    return again


def main() -> None:
    exit_on_sigterm()
    kube, changes = Kube(), Changes([_NODES, *_COLLECTIONS.values(), *_RENDERERS])
    reconciled: dict[str, object] = {}
    while True:
        try:
            again = reconcile_changed(kube, reconciled)
        except KubeError as error:
            print(f"will retry: {error}")
            again = True
        changes.wait(_RETRY_SECONDS if again else None)


if __name__ == "__main__":
    main()
