"""Helm commands on the target's release. Each is undone by a rollback to the revision before it."""

from conformance.clusters.capabilities import Capability
from conformance.errors import MissingCapability
from conformance.faults.fault import Fault
from conformance.faults.undo import roll_back_release
from conformance.kube.api import DEPLOYMENT, Object
from conformance.targets.installed.helm import latest_revision
from conformance.targets.installed.installation import Installation
from conformance.targets.target import OPERATOR, reference_for
from conformance.timeline.checks import Check, Finding


class _HelmFault(Fault):
    needs = (Capability.DISPOSABLE,)

    def __init__(self, operator: Installation, title: str) -> None:
        self._operator, self._before = operator, latest_revision(operator.cluster)
        super().__init__(operator.cluster, operator.timeline, title, roll_back_release(self._before.number))
        pods = [workload["spec"]["template"]["spec"] for workload in operator.timeline.state.ours(DEPLOYMENT)]
        if any(pod["containers"][0]["image"].startswith(f"{reference_for(OPERATOR)}-") for pod in pods):
            raise MissingCapability("Helm would bring back the operator that --reuse swapped out; start a new cluster.")

    def _has_changed_the_release(self) -> Check:
        now = latest_revision(self.cluster)
        return Check("Helm has changed the release", lambda _: Finding(now != self._before, f"it is {now.status}"))


class HelmUpgrade(_HelmFault, operation="helm-upgrade"):
    """Upgrades the release to the same chart, with these values on top of those that it was installed with."""

    def __init__(self, operator: Installation, values: Object) -> None:
        super().__init__(operator, f"the release has other {', '.join(values) or 'no'} values")
        self._values = values

    def apply(self) -> Check:
        self.timeline.redactor.learn_values(self._values)
        self._operator.upgrade(self._values)
        return self._has_changed_the_release()


class HelmUninstall(_HelmFault, operation="helm-uninstall"):
    """Uninstalls the release, with its hooks."""

    suspends = ("status-truth/*",)

    def __init__(self, operator: Installation) -> None:
        super().__init__(operator, "the release is uninstalled")

    def apply(self) -> Check:
        self._operator.uninstall(keeps_history=True)
        return self._has_changed_the_release()
