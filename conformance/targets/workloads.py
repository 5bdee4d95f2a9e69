"""A user's pod that asks for one GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

from conformance.clusters.api import POD, Api, Kind, Object
from conformance.images.base import PAUSE_IMAGE
from conformance.targets.pod_status import pod_problem
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_CLAIM = Kind("ResourceClaim", "resource.k8s.io/v1", "resourceclaims")
_NAMESPACE, _NAME = "default", "gpu-workload"


@contextmanager
def gpu_workload(api: Api, through_dra: bool) -> Iterator[Check]:
    """Run the pod, and give the check that it saw exactly one GPU."""
    resources: Object = {"claims": [{"name": "gpu"}]} if through_dra else {"limits": {"nvidia.com/gpu": 1}}
    container = {"name": "main", "image": PAUSE_IMAGE, "command": ["nvidia-smi", "-L"], "resources": resources}
    spec: Object = {"restartPolicy": "Never", "containers": [container]}
    if through_dra:
        request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
        api.create(_CLAIM, _NAMESPACE, {"metadata": {"name": _NAME}, "spec": {"devices": {"requests": [request]}}})
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": _NAME}]
    api.create(POD, _NAMESPACE, {"metadata": {"name": _NAME}, "spec": spec})
    source = Source("output of the GPU workload", lambda _: {"log": api.text(POD.path(_NAMESPACE, _NAME) + "/log")})

    def look(state: State) -> Finding:
        log, pod = state.observations[source.name].get("log", ""), state.find(POD, _NAMESPACE, _NAME)
        seen = f"it printed {log!r}" if log else pod_problem(pod) if pod else "there is no such pod"
        return Finding(log.count("(UUID: GPU-") == 1, seen)

    try:
        yield Check("a pod that asks for one GPU runs and sees exactly one", look, (source,))
    finally:
        api.delete(POD, _NAMESPACE, _NAME)
        api.delete(_CLAIM, _NAMESPACE, _NAME)
