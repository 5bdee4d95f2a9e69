"""Faults that need only the API and name the nodes that they reach, so that they suit a cluster with real GPUs."""

import json
import secrets
from collections.abc import Collection
from typing import Self
from urllib.parse import urlencode

from conformance.clusters.capabilities import Capability
from conformance.errors import MissingCapability
from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.gpus.evictions import asks_for_gpus
from conformance.kube.api import POD, SECRET, ApiError, Object
from conformance.kube.objects import container_statuses, environment_of, has_ended, name_of, node_of, rollout_problem
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.resources import Resource
from conformance.targets.setups import Feature
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

# A driver's pod sees the host's processes, so PID 1 is not its own. Its main process is the oldest with its mounts.
_END_MAIN_PROCESS = """
own=$(readlink /proc/self/ns/mnt)
[ -n "$own" ] || exit 1
for process in /proc/[0-9]*; do
    [ "$(readlink "$process/ns/mnt" 2>/dev/null)" = "$own" ] && read -r stat <"$process/stat" || continue
    set -- ${stat##*) }
    if [ -z "$main" ] || [ "${20}" -lt "$oldest" ]; then main=${process#/proc/} oldest=${20}; fi
done
kill -TERM "$main"
"""


class _PodFault(Fault):
    def __init__(self, operand: Operand, nodes: Collection[str] | None, event: str) -> None:
        """Without nodes it hits every pod, and counts as reaching the whole cluster."""
        self._operand = operand
        self._pods = [pod for pod in operand.pods(operand.timeline.state) if nodes is None or node_of(pod) in nodes]
        if not self._pods:
            raise MissingCapability(
                f"No pod of {operand.title} is on a node that may be disturbed; add one with --node."
            )
        super().__init__(operand.cluster, operand.timeline, f"{', '.join(map(name_of, self._pods))} {event}")
        self.reach = None if nodes is None else set(map(node_of, self._pods))

    def _has_ended_them(self) -> Check:
        before = {_main_run(pod) for pod in self._pods}

        def look(state: State) -> Finding:
            left = [name_of(pod) for pod in state.ours(POD) if _main_run(pod) in before - {""}]
            return Finding(not left, f"{', '.join(left)} still runs")

        return Check(f"those containers of {self._operand.title} have ended", look)


class KilledPod(_PodFault, operation="kill-pod"):
    """Deletes an operand's pods on those nodes, with one second to end."""

    def __init__(self, operand: Operand, nodes: Collection[str] | None = None) -> None:
        super().__init__(operand, nodes, "is deleted, with one second to end")

    def apply(self) -> Check:
        for pod in self._pods:
            self.cluster.api.delete(POD, self.cluster.namespace, name_of(pod), {"gracePeriodSeconds": 1})
        return self._has_ended_them()


class RestartedContainer(_PodFault, operation="restart-container"):
    """Sends SIGTERM to an operand's main container on those nodes, through `exec`. Its image needs a shell."""

    needs = (Capability.REAL_KUBELETS,)
    suspends = ("status-truth/*-without-module",)

    def __init__(self, operand: Operand, nodes: Collection[str] | None = None) -> None:
        super().__init__(operand, nodes, "has its main container restarted")

    def apply(self) -> Check:
        for pod in self._pods:
            container, command = pod["spec"]["containers"][0]["name"], ["sh", "-c", _END_MAIN_PROCESS]
            self.cluster.api.execute(self.cluster.namespace, name_of(pod), container, command)
        return self._has_ended_them()


class ReplacedDriver(_PodFault, operation="replace-driver-pod"):
    """Deletes the driver's pods on those nodes, if their GPUs are idle and no driver upgrade is waiting."""

    # After a signal, NVIDIA's container stops its daemons, and runs on without them while the module is in use. Only a
    # new pod runs the driver manager, which frees the module, and it does so whether or not the suite is still there.
    suspends = ("status-truth/*-without-module",)

    def __init__(self, operator: Installation, nodes: Collection[str] | None = None) -> None:
        driver = operator.driver.operand
        super().__init__(driver, nodes, "is deleted, so that the driver is installed again")
        for problem in filter(None, map(rollout_problem, driver.daemon_sets(self.timeline.state))):
            raise MissingCapability(f"A new pod might bring another driver, since {problem}; finish the upgrade.")
        driver.require_return(hit := set(map(node_of, self._pods)))
        self._nodes = sorted(hit)

    def __enter__(self) -> Self:
        self.cluster.permit(self.title, self.reach)
        for node in self._nodes:
            for user in self._users_of(node):
                raise MissingCapability(f"{user} uses a GPU of {node}, and would lose it; drain the node first.")
        return super().__enter__()

    def apply(self) -> Check:
        for pod in self._pods:
            self.cluster.api.delete(POD, self.cluster.namespace, name_of(pod))
        return self._has_ended_them()

    def _users_of(self, node: str) -> list[str]:
        try:
            listing = self.cluster.api.text(f"{POD.path()}?{urlencode({'fieldSelector': f'spec.nodeName={node}'})}")
        except ApiError as error:
            if error.status != 403:
                raise
            remedy = "apply `gpu-conformance rbac deployment` again"
            raise MissingCapability(f"This account cannot see whether the GPUs are idle; {remedy}.") from error
        return [
            f"{pod['metadata']['namespace']}/{name_of(pod)}"
            for pod in json.loads(listing)["items"]
            if pod["metadata"]["namespace"] != self.cluster.namespace and not has_ended(pod) and _uses_gpus(pod)
        ]


class DriverWithoutSecret(Fault, operation="add-driver-without-secret"):
    """Adds an NVIDIADriver for no node, whose Secret is missing."""

    resource_kind = "NVIDIADriver"
    NAME = "gpu-conformance-probe"

    def __init__(self, operator: Installation) -> None:
        cluster = operator.cluster
        self.driver = Resource(Feature.NVIDIA_DRIVER, cluster, operator.timeline, self.NAME)
        title = f"an NVIDIADriver {self.NAME} that selects no node is created, and later an empty Secret of that name"
        steps = delete_object(self.driver.kind, "", self.NAME), delete_object(SECRET, cluster.namespace, self.NAME)
        super().__init__(cluster, operator.timeline, title, *steps)
        self.reach = ()

    def apply(self) -> Check:
        model = self.timeline.state.all(self.driver.kind)[0]["spec"]
        spec = {key: model[key] for key in ("driverType", "repository", "image", "version", "manager") if key in model}
        spec |= {"secretEnv": self.NAME, "nodeSelector": {"gpu-conformance.invalid/none": secrets.token_hex(4)}}
        made = self.cluster.api.create(self.driver.kind, "", {"metadata": {"name": self.NAME}, "spec": spec})
        self.timeline.written(self.driver.kind, made)
        return Check("it exists", lambda state: Finding(bool(self.driver.spec(state)), "it does not"))

    def supply(self) -> None:
        with self.timeline.step(f"Create the Secret {self.NAME}"):
            self.cluster.api.create(SECRET, self.cluster.namespace, {"metadata": {"name": self.NAME}})


def _uses_gpus(pod: Object) -> bool:
    visible = (environment_of(box).get("NVIDIA_VISIBLE_DEVICES", "") for box in pod["spec"]["containers"])
    has_the_runtime = pod["spec"].get("runtimeClassName", "").startswith("nvidia")
    return asks_for_gpus(pod) or has_the_runtime or any(devices not in ("", "void") for devices in visible)


def _main_run(pod: Object) -> str:
    main = pod["spec"]["containers"][0]["name"]
    running = [status for status in container_statuses(pod) if status["name"] == main and "running" in status["state"]]
    return "".join(status["containerID"] for status in running)
