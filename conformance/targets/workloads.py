"""A user's pod that asks for GPUs."""

import re
import secrets
from collections.abc import Callable
from typing import Self

from conformance.clusters.api import POD, Kind, Object
from conformance.clusters.cluster import Cluster
from conformance.images.base import PAUSE_IMAGE
from conformance.targets.pod_status import container_statuses, is_terminating, pod_problem
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_CLAIM = Kind("ResourceClaim", "resource.k8s.io/v1", "resourceclaims")
_NAMESPACE = "default"
_SCRIPT = "trap exit TERM; nvidia-smi -L; sleep infinity & wait"


class Workload:
    """It runs on the first GPU node for as long as its block does."""

    def __init__(self, cluster: Cluster, timeline: Timeline, through_dra: bool, gpus: int) -> None:
        self._cluster, self._timeline, self._through_dra, self._gpus = cluster, timeline, through_dra, gpus
        self._name = f"gpu-workload-{secrets.token_hex(2)}"
        self._title = f"a pod that asks for {'one GPU' if gpus == 1 else f'{gpus} GPUs'}"
        log = POD.path(_NAMESPACE, self._name) + "/log"
        self._output = Source(f"output of {self._name}", lambda _: {"log": cluster.api.text(log)})

    def __enter__(self) -> Self:
        api, metadata = self._cluster.api, {"name": self._name}
        container: Object = {"name": "main", "image": PAUSE_IMAGE, "command": ["sh", "-c", _SCRIPT]}
        spec: Object = {"restartPolicy": "Never", "nodeSelector": {"kubernetes.io/hostname": self._cluster.nodes[0]}}
        if self._through_dra:
            request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": self._gpus}}
            api.create(_CLAIM, _NAMESPACE, {"metadata": metadata, "spec": {"devices": {"requests": [request]}}})
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": self._name}]
            container["resources"] = {"claims": [{"name": "gpu"}]}
        else:
            container["resources"] = {"limits": {"nvidia.com/gpu": self._gpus}}
        pod = {"metadata": metadata, "spec": spec | {"containers": [container]}}
        self._timeline.written(POD, api.create(POD, _NAMESPACE, pod))
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()

    def delete(self) -> None:
        self._cluster.api.delete(POD, _NAMESPACE, self._name)
        self._cluster.api.delete(_CLAIM, _NAMESPACE, self._name)

    @property
    def sees_its_gpus(self) -> Check:
        def look(state: State) -> Finding:
            log = self._log(state)
            seen = f"it printed {log!r}" if log else self.is_running.look(state).seen
            return Finding(len(self._uuids(state)) == self._gpus, seen)

        return Check(f"{self._title} runs and sees exactly that", look, (self._output,))

    def shares_no_gpu_with(self, other: "Workload") -> Check:
        """It judges what `sees_its_gpus` last read. Reading again could fail, and look like no GPU."""

        def look(state: State) -> Finding:
            shared = self._uuids(state) & other._uuids(state)
            return Finding(not shared, f"both see {', '.join(sorted(shared)) or 'no common GPU'}")

        return Check("no GPU is in both pods", look)

    def lacks_gpu(self, index: int) -> Check:
        """It too judges what `sees_its_gpus` last read."""
        shape = self._cluster.shape
        uuid = shape.gpu_profile.uuid(self._cluster.nodes[0], index)

        def look(state: State) -> Finding:
            return Finding(uuid not in self._uuids(state), f"it printed {self._log(state)!r}")

        return Check(f"the pod does not see {uuid}", look)

    @property
    def is_running(self) -> Check:
        return self._is(
            "running",
            lambda pod: not is_terminating(pod) and any("running" in each["state"] for each in container_statuses(pod)),
        )

    @property
    def is_unschedulable(self) -> Check:
        def was_refused(pod: Object) -> bool:
            reasons = [each.get("reason") for each in pod["status"].get("conditions", [])]
            return "Unschedulable" in reasons and "nodeName" not in pod["spec"]

        return self._is("Pending for lack of GPUs", was_refused)

    def _is(self, expected: str, holds: Callable[[Object], bool]) -> Check:
        def look(state: State) -> Finding:
            if (pod := state.find(POD, _NAMESPACE, self._name)) is None:
                return Finding(False, f"{self._name} is gone")
            return Finding(holds(pod), pod_problem(pod) or f"{self._name} is running")

        return Check(f"{self._title} is {expected}", look)

    def _log(self, state: State) -> str:
        return str(state.observations[self._output.name].get("log", ""))

    def _uuids(self, state: State) -> set[str]:
        return set(re.findall(r"\(UUID: (GPU-[^)]+)\)", self._log(state)))
