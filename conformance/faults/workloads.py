"""Workloads as an operation, for plans."""

from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.kube.api import DEPLOYMENT
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.compute_domains import CLAIM_TEMPLATE
from conformance.targets.nvidia.fleet import Habit
from conformance.timeline.checks import Check


class BusyGpus(Fault, operation="run-workloads"):
    """Runs a Deployment that keeps every GPU busy. Its pods may have local storage, or take GPUs without a request."""

    def __init__(self, operator: Installation, habit: Habit = "plain") -> None:
        self._fleet = fleet = operator.fleet(habit)
        kinds = [DEPLOYMENT, *[CLAIM_TEMPLATE] * operator.setup.uses_dra]
        steps = [delete_object(kind, fleet.namespace, fleet.name) for kind in kinds]
        super().__init__(operator.cluster, operator.timeline, "workloads keep every GPU busy", *steps)

    def apply(self) -> Check:
        self._fleet.create()
        return self._fleet.is_running
