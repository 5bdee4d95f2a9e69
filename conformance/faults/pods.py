"""Pods that misbehave on command, as only simulated kubelets can make them."""

import secrets
from typing import Literal

from conformance.clusters.capabilities import Capability
from conformance.clusters.simulated.provider import simulation_of
from conformance.faults.fault import Fault
from conformance.faults.undo import end_in_simulation
from conformance.kube.api import POD, Object
from conformance.kube.objects import all_statuses, name_of
from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.controller import OperatorController
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

_TITLES = {"hang": "never get ready", "crash": "keep crashing", "fail-pull": "cannot pull their images"}
_REASONS = {"crash": ("CrashLoopBackOff",), "fail-pull": ("ErrImagePull", "ErrImageNeverPull")}


class BrokenPods(Fault, operation="break-pods"):
    """An operand's pods, present and future, hang before they get ready, crash, or fail to pull their images."""

    needs = (Capability.SIMULATED_KUBELETS,)
    suspends: tuple[str, ...] = ("status-truth/*-without-module", "upgrade-limits/unloaded-in-use")

    def __init__(self, operand: Operand, how: Literal["hang", "crash", "fail-pull"]) -> None:
        self._operand, self._how, self._key = operand, how, secrets.token_hex(4)
        title = f"the pods of {operand.title} {_TITLES[how]}"
        super().__init__(operand.cluster, operand.timeline, title, end_in_simulation(self._key))
        if isinstance(operand, OperatorController):  # nobody keeps the status true meanwhile
            self.suspends = ("status-truth/*",)

    def apply(self) -> Check:
        simulation_of(self.cluster).command("misbehave", key=self._key, labels=self._operand.selector, how=self._how)
        for pod in self._operand.pods(self.timeline.state) if self._how == "fail-pull" else ():
            self.cluster.api.delete(POD, self._operand.namespace, name_of(pod))  # one that runs pulls nothing

        def look(state: State) -> Finding:
            pods = self._operand.pods(state)
            sound = [name_of(pod) for pod in pods if not self._is_broken(pod)]
            return Finding(bool(pods) and not sound, f"not {sound[0]}" if sound else f"it has {len(pods)} pods")

        return Check(self.title, look)

    def _is_broken(self, pod: Object) -> bool:
        if self._how == "hang":
            return any("running" in status["state"] and not status["ready"] for status in all_statuses(pod))
        reasons = (status["state"].get("waiting", {}).get("reason") for status in all_statuses(pod))
        return any(reason in _REASONS[self._how] for reason in reasons)
