"""A user's pod that asks for GPUs."""

import re
import secrets
from collections.abc import Callable
from typing import Self

from conformance.clusters.cluster import Cluster
from conformance.gpus.sharing import GPU
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import POD, RESOURCE_CLAIM, Object
from conformance.kube.objects import is_terminating, is_up, pod_problem
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

USERS_NAMESPACE = "default"
# The lock keeps the mock module busy, as an open device would.
_USE = "import fcntl, signal; f = open('/proc/.mock/users'); fcntl.flock(f, fcntl.LOCK_SH); signal.pause()"
_SCRIPT = f'trap exit TERM; nvidia-smi -L; python3 -S -c "{_USE}" & wait'
CLAIM_SPEC = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}]}}


def gpu_pod_spec(claim: Object | None, resource: str = GPU) -> Object:
    """It asks for one GPU, through the claim or else the device plugin."""
    resources = {"claims": [{"name": "gpu"}]} if claim else {"limits": {resource: 1}}
    container = {"name": "main", "image": PAUSE_IMAGE, "command": ["sh", "-c", _SCRIPT], "resources": resources}
    return {"containers": [container]} | ({"resourceClaims": [{"name": "gpu", **claim}]} if claim else {})


class Workload:
    """A pod with one GPU, which runs on one node, by default the first, for as long as its block does."""

    def __init__(
        self, cluster: Cluster, timeline: Timeline, through_dra: bool, node: str = "", resource: str = GPU
    ) -> None:
        self._node, self._resource = node or cluster.nodes[0], resource
        self._cluster, self._timeline, self._through_dra = cluster, timeline, through_dra
        self._name = f"gpu-workload-{secrets.token_hex(2)}"
        self._title = "a pod that asks for one GPU"
        log = POD.path(USERS_NAMESPACE, self._name) + "/log"
        self._output = Source(f"output of {self._name}", lambda _: {"log": cluster.api.text(log)})

    def __enter__(self) -> Self:
        api, metadata = self._cluster.api, {"name": self._name}
        if self._through_dra:
            api.create(RESOURCE_CLAIM, USERS_NAMESPACE, {"metadata": metadata, "spec": CLAIM_SPEC})
        spec = gpu_pod_spec({"resourceClaimName": self._name} if self._through_dra else None, self._resource)
        spec |= {"restartPolicy": "Never", "nodeSelector": {"kubernetes.io/hostname": self._node}}
        pod = {"metadata": metadata, "spec": spec}
        self._timeline.written(POD, api.create(POD, USERS_NAMESPACE, pod))
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()

    def delete(self) -> None:
        self._cluster.api.delete(POD, USERS_NAMESPACE, self._name)
        self._cluster.api.delete(RESOURCE_CLAIM, USERS_NAMESPACE, self._name)

    @property
    def sees_its_gpus(self) -> Check:
        """A device for a virtual machine shows nothing to a container."""
        if not self._resource.startswith((GPU, "nvidia.com/mig-")):
            return self.is_running

        def look(state: State) -> Finding:
            log = self._log(state)
            seen = f"it printed {log!r}" if log else self.is_running.look(state).seen
            return Finding(len(self._uuids(state)) == 1 and log.count("(UUID: MIG-") <= 1, seen)

        return Check(f"{self._title} runs and sees exactly that", look, (self._output,))

    def shares_no_gpu_with(self, other: "Workload") -> Check:
        """Compare the GPUs that `sees_its_gpus` last read. Reading again could fail, and look like no GPU."""

        def look(state: State) -> Finding:
            shared = self._uuids(state) & other._uuids(state)
            return Finding(not shared, f"both see {', '.join(sorted(shared)) or 'no common GPU'}")

        return Check("no GPU is in both pods", look)

    def lacks_gpu(self, index: int) -> Check:
        """Check that the GPU with that index is not among those that `sees_its_gpus` last read."""
        shape = self._cluster.shape
        uuid = shape.gpu_profile.uuid(self._node, index)

        def look(state: State) -> Finding:
            return Finding(uuid not in self._uuids(state), f"it printed {self._log(state)!r}")

        return Check(f"the pod does not see {uuid}", look)

    @property
    def is_running(self) -> Check:
        return self._is("running", lambda pod: not is_terminating(pod) and is_up(pod))

    @property
    def is_gone(self) -> Check:
        def look(state: State) -> Finding:
            return Finding(state.find(POD, USERS_NAMESPACE, self._name) is None, f"{self._name} is still there")

        return Check(f"{self._title} is gone", look)

    @property
    def is_unschedulable(self) -> Check:
        def was_refused(pod: Object) -> bool:
            reasons = [condition.get("reason") for condition in pod["status"].get("conditions", [])]
            return "Unschedulable" in reasons and "nodeName" not in pod["spec"]

        return self._is("Pending for lack of GPUs", was_refused)

    def _is(self, expected: str, holds: Callable[[Object], bool]) -> Check:
        def look(state: State) -> Finding:
            if (pod := state.find(POD, USERS_NAMESPACE, self._name)) is None:
                return Finding(False, f"{self._name} is gone")
            return Finding(holds(pod), pod_problem(pod) or f"{self._name} is running")

        return Check(f"{self._title} is {expected}", look)

    def _log(self, state: State) -> str:
        return str(state.observations[self._output.name].get("log", ""))

    def _uuids(self, state: State) -> set[str]:
        return set(re.findall(r"\(UUID: (GPU-[^)]+)\)", self._log(state)))
