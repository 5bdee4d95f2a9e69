"""Pods that ask for GPUs on a cluster that is somebody's. They are a fault, so that `recover` removes them."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from conformance.clusters.capabilities import Capability
from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.clusters.polling import poll
from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.kube.api import POD, RESOURCE_CLAIM, Kind, Object
from conformance.kube.objects import container_statuses, has_ended, name_of, pod_problem
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.gpu_requests import LISTING, Offering, Sight
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_LIFE_SECONDS = 1800  # after which a pod frees its GPUs even if nobody runs `recover`
_SCRIPT = f"trap exit TERM; {LISTING}; sleep {_LIFE_SECONDS} & wait"
_NEVER_STARTED = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")
UNPRIVILEGED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@dataclass(frozen=True)
class SamplePod:
    node: str
    image: str
    runtime_class: str = ""
    offering: Offering | None = None
    count: int = 1
    command: Sequence[str] = ()  # instead of listing its GPUs
    name: str = field(default_factory=lambda: f"gpu-test-{secrets.token_hex(4)}")

    @property
    def has_a_claim(self) -> bool:
        return bool(self.offering and self.offering.through_dra)

    def spec(self) -> Object:
        container: Object = {"name": "main", "image": self.image, "imagePullPolicy": "IfNotPresent"}
        container |= {"command": list(self.command or ["sh", "-c", _SCRIPT]), "securityContext": UNPRIVILEGED}
        if self.offering is None:  # an image's own variable would be a request too
            container["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": ""}]
        elif self.has_a_claim:
            container["resources"] = {"claims": [{"name": "gpu"}]}
        else:
            container["resources"] = {"limits": {self.offering.name: self.count}}
        on_its_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.node]}]}
        affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_its_node]}}
        return {
            "containers": [container],
            "affinity": {"nodeAffinity": affinity},
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "activeDeadlineSeconds": _LIFE_SECONDS,
            **({"runtimeClassName": self.runtime_class} if self.runtime_class else {}),
            **({"resourceClaims": [{"name": "gpu", "resourceClaimName": self.name}]} if self.has_a_claim else {}),
        }

    def claim_spec(self, api_version: str) -> Object:
        assert self.offering
        asked = {"deviceClassName": self.offering.name, "allocationMode": "ExactCount", "count": self.count}
        request = asked if api_version.endswith("v1beta1") else {"exactly": asked}
        return {"devices": {"requests": [{"name": "gpu", **request}]}}


class SamplePods(Fault):
    consent = Capability.CREATES_PODS

    def __init__(self, operator: Installation, pods: Sequence[SamplePod], claims_api: str) -> None:
        self.pods, self._claims = pods, replace(RESOURCE_CLAIM, api_version=claims_api)
        nodes = sorted({pod.node for pod in pods})
        title = f"{len(pods)} test pods run on {nodes[0]}" + f" and {len(nodes) - 1} more nodes" * bool(nodes[1:])
        steps = [delete_object(POD, RECORDS_NAMESPACE, pod.name) for pod in pods]
        steps += [delete_object(self._claims, RECORDS_NAMESPACE, pod.name) for pod in pods if pod.has_a_claim]
        super().__init__(operator.cluster, operator.timeline, title, *steps)
        self.reach = ()  # they take only GPUs that are free
        self.source = Source(f"the test pods of {pods[0].name}", self._read)
        self._printed: dict[str, str] = {}  # once it is whole

    def apply(self) -> Check:
        api = self.cluster.api
        for pod in self.pods:
            metadata = {"metadata": {"name": pod.name, "labels": {"app": "gpu-conformance-test"}}}
            if pod.has_a_claim:
                spec = pod.claim_spec(self._claims.api_version)
                api.create(self._claims, RECORDS_NAMESPACE, metadata | {"spec": spec})
            api.create(POD, RECORDS_NAMESPACE, metadata | {"spec": pod.spec()})
        return Check("the nodes run those that ask for no GPU", self._controls_run, (self.source,))

    def revert(self) -> None:
        """Their GPUs are free again when it returns."""
        super().revert()
        kinds = [POD, *[self._claims] * any(pod.has_a_claim for pod in self.pods)]
        poll("the test pods to go", lambda: not any(map(self._stored, kinds)), self.timeline.deadlines.rollout)

    def outcomes(self, state: State) -> Iterator[tuple[SamplePod, Object]]:
        """For each pod, what it `printed`, its `exit` status, or why it is `waiting`, and whether that is for room."""
        observed = state.observations[self.source.name]
        return ((pod, observed.get(pod.name) or {"waiting": observed.get("error", "it is gone")}) for pod in self.pods)

    def _controls_run(self, state: State) -> Finding:
        """If they do, a pod that cannot start is not failing for its image, the network or a policy."""
        for pod, outcome in self.outcomes(state):
            if pod.offering is None and not Sight.of(outcome.get("printed", "")):
                seen = outcome.get("waiting") or f"it printed {outcome['printed'][-200:]!r}"
                return Finding(False, f"on {pod.node}, {seen}; --workload-image takes another image, with `sh`")
        return Finding(True, "they do")

    def _stored(self, kind: Kind) -> list[Object]:
        names = {pod.name for pod in self.pods}
        return [found for found in self.cluster.api.get(kind, RECORDS_NAMESPACE)["items"] if name_of(found) in names]

    def _read(self, _: State) -> Object:
        return {name_of(pod): self._outcome(pod) for pod in self._stored(POD)}

    def _outcome(self, pod: Object) -> Object:
        state: Object = next((status["state"] for status in container_statuses(pod) if status["name"] == "main"), {})
        phase, details = next(iter(state.items()), ("waiting", Object()))
        if phase == "waiting" or details.get("reason") in _NEVER_STARTED:
            conditions = pod["status"].get("conditions", [])
            refusals = [found for found in conditions if found.get("reason") == "Unschedulable"]
            why = refusals[0].get("message", "") if refusals else f"{pod_problem(pod)} {details.get('message', '')}"
            return {"waiting": why.strip()[:300], "for_room": bool(refusals), "is_final": has_ended(pod)}
        printed = self._printed.get(name := name_of(pod)) or self.cluster.api.text(
            POD.path(RECORDS_NAMESPACE, name) + "/log?container=main&tailLines=200&limitBytes=20000"
        )
        if has_ended(pod) or Sight.of(printed):
            self._printed[name] = printed
        return {"printed": printed} | ({"exit": details["exitCode"]} if "exitCode" in details else {})
