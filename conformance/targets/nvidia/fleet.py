"""A user's Deployment that keeps every GPU busy."""

import secrets
from typing import Literal, Self

from conformance.clusters.cluster import Cluster
from conformance.clusters.pool_members import gpus_of
from conformance.gpus.sharing import GPU
from conformance.kube.api import DEPLOYMENT, POD, Object
from conformance.kube.objects import has_ended, is_up, node_of
from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.compute_domains import CLAIM_TEMPLATE
from conformance.targets.nvidia.workloads import CLAIM_SPEC, USERS_NAMESPACE, gpu_pod_spec
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

Habit = Literal["plain", "local-storage", "no-request"]


class Fleet(Operand):
    """A Deployment that exists for as long as its block runs. Unlike a bare pod, its pods may be evicted."""

    def __init__(
        self, cluster: Cluster, timeline: Timeline, through_dra: bool, habit: Habit = "plain", resource: str = GPU
    ) -> None:
        self._habit, self._resource = habit, resource
        self.name, self._through_dra = f"gpu-fleet-{secrets.token_hex(2)}", through_dra
        gpus = sum(gpus_of(cluster, node) for node in cluster.nodes)
        super().__init__("the GPU workload", {"app": self.name}, cluster, timeline, pod_count=gpus)
        self.namespace = USERS_NAMESPACE

    def __enter__(self) -> Self:
        self.create()
        self.timeline.given(self.is_running, self.timeline.deadlines.rollout)
        return self

    def create(self) -> None:
        api, metadata = self.cluster.api, {"metadata": {"name": self.name}}
        if self._through_dra:
            api.create(CLAIM_TEMPLATE, self.namespace, metadata | {"spec": {"spec": CLAIM_SPEC}})
        claim = {"resourceClaimTemplateName": self.name} if self._through_dra else None
        pod = gpu_pod_spec(claim, self._resource)
        if self._habit == "local-storage":
            pod["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        elif self._habit == "no-request":
            pod["runtimeClassName"] = "nvidia"
            pod["containers"][0] |= {"resources": {}, "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}
        template = {"metadata": {"labels": self.labels}, "spec": pod}
        spec: Object = {"replicas": self._pod_count, "selector": {"matchLabels": self.labels}, "template": template}
        api.create(DEPLOYMENT, self.namespace, metadata | {"spec": spec})

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if not (error_type and self.timeline.keeps_faults):
            self.delete()

    def delete(self) -> None:
        self.cluster.api.delete(DEPLOYMENT, self.namespace, self.name)
        self.cluster.api.delete(CLAIM_TEMPLATE, self.namespace, self.name)

    @property
    def is_gone(self) -> Check:
        return Check(f"{self.title} is gone", lambda state: Finding(not self.busy_nodes(state), "it holds a GPU"))

    def pods(self, state: State) -> list[Object]:
        """Its pods, except those that a node refused, which linger as Failed."""
        return [pod for pod in super().pods(state) if not has_ended(pod)]

    def busy_nodes(self, state: State) -> set[str]:
        """The nodes on which it holds a GPU, as even a terminating pod does."""
        return {node_of(pod) for pod in state.all(POD, self.namespace) if self._selects(pod) and is_up(pod)}
