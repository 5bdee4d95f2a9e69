"""Faults that end an operand's containers. The cluster heals them by itself."""

from conformance.clusters.api import POD
from conformance.faults.fault import Fault
from conformance.targets.liveness import restart_seconds
from conformance.targets.operand import Operand
from conformance.targets.pod_status import container_statuses, name_of
from conformance.targets.setups import NAMESPACE
from conformance.timeline.checks import Check, Finding


def signal_main_container(operand: Operand, signal: str) -> None:
    """Signal it through the runtime, so that the pod, its hooks and its init containers are not involved."""
    for pod in operand.pods(operand.timeline.state):
        main = pod["spec"]["containers"][0]["name"]
        status = next(each for each in container_statuses(pod) if each["name"] == main)
        task = status["containerID"].removeprefix("containerd://")
        operand.cluster.run(pod["spec"]["nodeName"], ["ctr", "-n", "k8s.io", "tasks", "kill", "-s", signal, task])


class KilledContainer(Fault):
    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the container of {operand.title} is killed")
        self._operand = operand
        self.extra_seconds = restart_seconds(operand)

    def apply(self) -> Check:
        restarted = self._operand.is_restarted()
        signal_main_container(self._operand, "SIGKILL")
        return restarted


class TerminatedContainer(Fault):
    """It has taken effect once the signal is delivered. What the program makes of it is for the scenario to judge."""

    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the container of {operand.title} gets SIGTERM")
        self._operand = operand

    def apply(self) -> Check:
        pods = self._operand.pods(self.timeline.state)
        signal_main_container(self._operand, "SIGTERM")
        return Check("the signal is delivered", lambda _: Finding(bool(pods), f"{self._operand.title} has no pod"))


class DeletedPod(Fault):
    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the pod of {operand.title} is deleted")
        self._operand = operand

    def apply(self) -> Check:
        replaced = self._operand.is_replaced()
        for pod in self._operand.pods(self.timeline.state):
            self.cluster.api.delete(POD, NAMESPACE, name_of(pod))
        return replaced
