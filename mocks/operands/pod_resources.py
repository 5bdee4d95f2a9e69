"""Which pod holds which device, as the kubelet tells it."""

import grpc

from conformance.gpus.sharing import REPLICA
from mocks.operands import rpc
from mocks.operands.kube import Kube, KubeError
from mocks.operands.rpc import Message

_SOCKET = "unix:///var/lib/kubelet/pod-resources/kubelet.sock"
_CLAIM = Message(devices=(4, [Message(driver=(2, str), pool=(3, str), name=(4, str))]))
_CONTAINER = Message(name=(1, str), devices=(2, [Message(resource=(1, str), ids=(2, [str]))]), claims=(5, [_CLAIM]))
_PODS = Message(pods=(1, [Message(name=(1, str), namespace=(2, str), containers=(3, [_CONTAINER]))]))


def holders(reads_claims: bool) -> dict[str, dict[str, str]]:
    """By the UUID of a GPU or a MIG device, the labels of its series. Like NVIDIA's exporter, it ignores errors."""
    try:
        pods = rpc.call(_SOCKET, "/v1.PodResourcesLister/List", rpc.EMPTY, {}, _PODS, waits=False).get("pods", [])
        found: dict[str, dict[str, str]] = {}
        for pod, container in ((owner, box) for owner in pods for box in owner.get("containers", [])):
            uuids = [name.partition(REPLICA)[0] for held in container.get("devices", []) for name in held["ids"]]
            claimed = [device for claim in container.get("claims", []) for device in claim.get("devices", [])]
            if reads_claims and claimed and "exporter" not in container["name"]:  # its own claim is for monitoring
                uuids += _uuids_of({(device["driver"], device["pool"], device["name"]) for device in claimed})
            labels = {"pod": pod["name"], "namespace": pod["namespace"], "container": container["name"]}
            found |= dict.fromkeys(uuids, labels)
    except (grpc.RpcError, KubeError, OSError) as error:
        print(f"cannot tell which pods hold GPUs: {error}")
        return {}
    return found


def _uuids_of(claimed: set[tuple[str, str, str]]) -> list[str]:
    slices = [found["spec"] for found in Kube().get("/apis/resource.k8s.io/v1/resourceslices")["items"]]
    return [
        device["attributes"]["uuid"]["string"]
        for spec in slices
        for device in spec.get("devices") or []
        if (spec["driver"], spec["pool"]["name"], device["name"]) in claimed and "uuid" in device["attributes"]
    ]
