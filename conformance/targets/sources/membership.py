"""Which objects are the target's.

On the suite's own clusters, all in its namespace are. On an existing cluster that namespace also holds other software
and litter, so there workloads and pods are picked one by one.
"""

import re
from collections.abc import Collection, Iterable

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, NODE, POD, Object
from conformance.kube.objects import all_containers, has_ended, labels_of, name_of, owners_of
from conformance.targets.installed.rollouts import workloads_in
from conformance.targets.nvidia.compute_domains import DOMAIN_LABEL
from conformance.targets.nvidia.driver import is_driver
from conformance.targets.setups import DRA_CONTROLLER, DRA_PLUGIN, DRIVER_SECRET, Feature
from conformance.timeline.state import State

DOMAIN_PLUGIN = "compute-domain-kubelet-plugin"
_RESOURCES = {feature.kind.name for feature in Feature}
# By the `app` label, for the operator itself and for operands that have lost their owner, as in a restored backup.
_APPS = re.compile(
    r"gpu-operator|gpu-feature-discovery|nvidia-("
    r"(driver|vgpu-manager)-daemonset.*|(container-toolkit|(kata-)?(sandbox-)?device-plugin)-daemonset"
    r"|dcgm(-exporter)?(-dra)?|(operator|sandbox|dra)-validator|(mig|vfio|kata|cc|vgpu-device)-manager"
    r"|device-plugin-mps-control-daemon|node-status-exporter)"
)
_RELEASE = "app.kubernetes.io/instance"
_OF_OTHERS = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"), ("Secret", DRIVER_SECRET)}
_SECRETS_OF_OTHERS = ("helm.sh/release.v1", "kubernetes.io/service-account-token")
_ITS_NAME = re.compile(r"nvidia|gpu-operator|compute-domain")
_SUITES_NAME = "gpu-conformance"
_HELM_NAMESPACE = "meta.helm.sh/release-namespace"
Owner = tuple[str, str]  # a workload's kind and name


def is_housed_or_owned(found: Object, namespace: str) -> bool:
    """Whether the object is in the target's namespace, or owned by one of its resources."""
    return found["metadata"].get("namespace") == namespace or _is_of_a_resource(found)


def is_made_by_target(found: Object, namespace: str) -> bool:
    """Whether the target or its chart made the object, be it cluster-wide, rather than Kubernetes or the suite."""
    kind, name, metadata = found["kind"], name_of(found), found["metadata"]
    if (kind, name) in _OF_OTHERS or found.get("type") in _SECRETS_OF_OTHERS or name.startswith(_SUITES_NAME):
        return False
    owners = {owner["kind"] for owner in owners_of(found)}
    if owners and owners <= {POD.name, NODE.name}:
        return False
    if is_housed_or_owned(found, namespace) or (metadata.get("annotations") or {}).get(_HELM_NAMESPACE) == namespace:
        return True
    return "namespace" not in metadata and bool(owners or _ITS_NAME.search(f"{name} {labels_of(found)}"))


def runs_program(pod: Object, program: str) -> bool:
    """Whether a command line of a pod or a template names the program."""
    return any(program in str([box.get("command"), box.get("args")]) for box in all_containers(pod))


def is_operator(pod: Object) -> bool:
    """Whether a pod or a template is the operator's."""
    return labels_of(pod).get("app") == "gpu-operator"


def serves_a_claim(pod: Object) -> bool:
    """Whether a pod or a template is one that the DRA driver makes for a user's workload, and removes with it."""
    return DOMAIN_LABEL in labels_of(pod) or labels_of(pod).get("app", "").startswith("mps-control-daemon-")


def discovers_nodes(found: Object) -> bool:
    """Node Feature Discovery, which the operator's chart may bring, and which runs on nodes without GPUs too."""
    return labels_of(found).get("app.kubernetes.io/name") == "node-feature-discovery"


def target_workloads(state: State) -> list[Object]:
    workloads = workloads_in(state)
    releases = _operator_releases(workloads)
    return [workload for workload in workloads if _is_target_workload(workload, releases)]


def target_pods(state: State) -> list[Object]:
    """Without those that have ended: their workload tells whether they were replaced."""
    owners = {(workload["kind"], name_of(workload)) for workload in target_workloads(state)}
    return [pod for pod in state.ours(POD) if _is_target_pod(pod, owners)]


def workload_of(pod: Object) -> Owner | None:
    for owner in owners_of(pod):
        if owner["kind"] == "ReplicaSet":
            return DEPLOYMENT.name, owner["name"].rpartition("-")[0]
        if owner["kind"] == DAEMON_SET.name:
            return DAEMON_SET.name, owner["name"]
    return None


class Members:
    """The same decisions for a stream of objects, in which workloads come before their pods."""

    def __init__(self, deployments: Iterable[Object]) -> None:
        """The operator's Deployment tells which Helm release is the target's."""
        self._releases = _operator_releases(deployments)
        self._owners: set[Owner] = set()
        self._pods: set[str] = set()

    def admits(self, found: Object) -> bool:
        """Once admitted it stays so, which keeps a pod's end in the record."""
        if found["kind"] == POD.name:
            if _is_target_pod(found, self._owners):
                self._pods.add(found["metadata"]["uid"])
            return found["metadata"]["uid"] in self._pods
        if found["kind"] in (DEPLOYMENT.name, DAEMON_SET.name):
            if _is_target_workload(found, self._releases):
                self._owners.add((found["kind"], name_of(found)))
            return (found["kind"], name_of(found)) in self._owners
        return True


def _operator_releases(workloads: Iterable[Object]) -> set[str]:
    operators = (labels_of(workload) for workload in workloads if is_operator(workload["spec"]["template"]))
    return {labels[_RELEASE] for labels in operators if _RELEASE in labels}


def _is_target_workload(workload: Object, releases: Collection[str]) -> bool:
    if discovers_nodes(workload):
        return labels_of(workload).get(_RELEASE) in releases
    return _is_of_a_resource(workload) or _is_known(workload["spec"]["template"])


def _is_target_pod(pod: Object, owners: Collection[Owner]) -> bool:
    if has_ended(pod):
        return False
    if workload := workload_of(pod):
        return workload in owners or _is_known(pod)
    return _is_of_a_resource(pod) or (not owners_of(pod) and _is_known(pod))  # a validator's, or an orphan


def _is_of_a_resource(found: Object) -> bool:
    return any(owner["kind"] in _RESOURCES for owner in owners_of(found))


def _is_known(pod: Object) -> bool:
    if _APPS.fullmatch(labels_of(pod).get("app", "")) or is_driver(pod) or serves_a_claim(pod):
        return True
    return any(runs_program(pod, program) for program in (DRA_PLUGIN, DOMAIN_PLUGIN, DRA_CONTROLLER))
