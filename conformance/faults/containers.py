"""Faults that end or stop an operand's containers."""

from collections.abc import Iterator

from conformance.clusters.capabilities import Capability
from conformance.clusters.gpu_node import control_machine
from conformance.faults.fault import Fault
from conformance.faults.undo import command_machine
from conformance.kube.api import POD
from conformance.kube.objects import container_statuses, name_of, node_of
from conformance.targets.installed.liveness import restart_seconds
from conformance.targets.installed.operand import Operand
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State


def signal_main_container(operand: Operand, signal: str) -> None:
    """Signal it through the runtime, so that the pod, its hooks and its init containers are not involved."""
    for node, task in _main_tasks(operand):
        operand.cluster.run(node, ["ctr", "-n", "k8s.io", "tasks", "kill", "-s", signal, task])


def _main_tasks(operand: Operand) -> Iterator[tuple[str, str]]:
    for pod in operand.pods(operand.timeline.state):
        main = pod["spec"]["containers"][0]["name"]
        status = next(status for status in container_statuses(pod) if status["name"] == main)
        yield node_of(pod), status["containerID"].removeprefix("containerd://")


class PausedContainer(Fault, operation="pause-container"):
    """Stops an operand's main process. A liveness probe may end it before the fault does."""

    needs = (Capability.NODE_SHELL,)
    suspends = ("status-truth/*",)

    def __init__(self, operand: Operand) -> None:
        self._operand, self._tasks = operand, list(_main_tasks(operand))
        steps = [command_machine(node, f"resume {task}") for node, task in self._tasks]
        super().__init__(operand.cluster, operand.timeline, f"the container of {operand.title} is paused", *steps)

    def apply(self) -> Check:
        signal_main_container(self._operand, "SIGSTOP")
        return self.is_in_force

    @property
    def is_in_force(self) -> Check:
        def read(_: State) -> list[str]:
            return [control_machine(self.cluster, node, f"task-state {task}") for node, task in self._tasks]

        source = Source(f"the processes of {self._operand.title}", read)

        def look(state: State) -> Finding:
            return Finding(set(state.observations[source.name]) == {"T"}, f"states {state.observations[source.name]}")

        return Check(f"{self._operand.title} is stopped", look, (source,))


class KilledContainer(Fault, operation="kill-container"):
    """Kills an operand's main container on every node, and waits for the next."""

    needs = (Capability.NODE_SHELL,)

    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the container of {operand.title} is killed")
        self._operand = operand
        self.extra_seconds = restart_seconds(operand)

    def apply(self) -> Check:
        restarted = self._operand.is_restarted()
        signal_main_container(self._operand, "SIGKILL")
        return restarted


class TerminatedContainer(Fault, operation="terminate-container"):
    """Sends SIGTERM to an operand's main container, and does not wait for what it makes of that."""

    needs = (Capability.NODE_SHELL,)

    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the container of {operand.title} gets SIGTERM")
        self._operand = operand

    def apply(self) -> Check:
        pods = self._operand.pods(self.timeline.state)
        signal_main_container(self._operand, "SIGTERM")
        return Check("the signal is delivered", lambda _: Finding(bool(pods), f"{self._operand.title} has no pod"))


class DeletedPod(Fault, operation="delete-pod"):
    """Deletes an operand's pods, and waits for the next."""

    def __init__(self, operand: Operand) -> None:
        super().__init__(operand.cluster, operand.timeline, f"the pod of {operand.title} is deleted")
        self._operand = operand

    def apply(self) -> Check:
        replaced = self._operand.is_replaced()
        for pod in self._operand.pods(self.timeline.state):
            self.cluster.api.delete(POD, self._operand.namespace, name_of(pod))
        return replaced
