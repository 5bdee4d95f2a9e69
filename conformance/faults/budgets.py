"""A PodDisruptionBudget that allows no disruption."""

import secrets
from collections.abc import Mapping

from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.kube.api import Kind
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.workloads import USERS_NAMESPACE
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State

_BUDGET = Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets")


class BlockedDrain(Fault, operation="block-drain"):
    """Adds a PodDisruptionBudget, so that no pod with these labels can be evicted."""

    def __init__(self, operator: Installation, labels: Mapping[str, str], namespace: str = USERS_NAMESPACE) -> None:
        self._labels, self._namespace, self._name = dict(labels), namespace, f"blocked-drain-{secrets.token_hex(4)}"
        title = "a PodDisruptionBudget blocks evictions"
        super().__init__(operator.cluster, operator.timeline, title, delete_object(_BUDGET, namespace, self._name))

    def apply(self) -> Check:
        self.timeline.watch([_BUDGET])
        spec = {"selector": {"matchLabels": self._labels}, "maxUnavailable": 0}
        self.cluster.api.create(_BUDGET, self._namespace, {"metadata": {"name": self._name}, "spec": spec})

        def look(state: State) -> Finding:
            status = (state.find(_BUDGET, self._namespace, self._name) or {}).get("status", {})
            return Finding(bool(status.get("expectedPods")) and not status["disruptionsAllowed"], f"it has {status}")

        return Check("the budget covers some pods and allows no eviction", look)
