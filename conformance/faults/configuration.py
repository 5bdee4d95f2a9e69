"""Faults that a cluster's administrator could make."""

from typing import Any, Self

from conformance.errors import Inconclusive
from conformance.faults.fault import Fault
from conformance.faults.undo import Step, restore_secret, undo_edit, undo_spec_edit
from conformance.kube.api import NODE, POD, SECRET, Object
from conformance.kube.objects import all_statuses
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.resources import Resource
from conformance.targets.nvidia.dra import GpuCluster, Ports
from conformance.targets.nvidia.driver import NvidiaDriver, create_driver_secret
from conformance.targets.setups import DRIVER_SECRET, NAMESPACE
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State


class SpecEdit(Fault, operation="edit-spec"):
    """Applies a merge patch to a resource's spec, and afterwards puts back exactly what was there."""

    @classmethod
    def from_parameters(cls, resource: Resource, change: Object) -> Self:
        return cls(resource, change, f"{resource.kind.name} has other {', '.join(change)}")

    def __init__(self, resource: Resource, change: Object, title: str, *further_steps: Step) -> None:
        self._resource, self._change = resource, change
        restore = undo_spec_edit(resource.kind, resource.name, change)
        super().__init__(resource.cluster, resource.timeline, title, restore, *further_steps)

    def apply(self) -> Check:
        self._resource.edit(self._change)

        def look(state: State) -> Finding:
            return Finding(is_applied(self._change, self._resource.spec(state)), "the API dropped part of the change")

        return Check(f"{self._resource.kind.name} has the change", look)


class CollidingPorts(SpecEdit, operation="collide-ports"):
    """Sets the health ports of the DRA plugins."""

    resource_kind = "GPUCluster"

    @classmethod
    def from_parameters(  # type: ignore[override]
        cls, operator: Installation, gpus: int | None = None, compute_domains: int | None = None
    ) -> Self:
        return cls(operator.dra, Ports(gpus, compute_domains))

    def __init__(self, dra: GpuCluster, ports: Ports) -> None:
        super().__init__(dra, ports.change(), f"colliding ports, {ports}")


class UnpullableImage(SpecEdit, operation="withhold-image"):
    """Gives a block of a resource, such as `dcgmExporter`, a version that does not exist."""

    _VERSION = "0.0.0-unpublished"

    def __init__(self, resource: Resource, block: str = "") -> None:
        change = {"version": self._VERSION}
        title = f"the image of {block or resource.kind.name} cannot be pulled"
        super().__init__(resource, {block: change} if block else change, title)

    @property
    def fails_a_pod(self) -> Check:
        def look(state: State) -> Finding:
            statuses = [status for pod in state.ours(POD) for status in all_statuses(pod)]
            waits = [
                status["state"].get("waiting", {}).get("reason")
                for status in statuses
                if self._VERSION in status["image"]
            ]
            return Finding(bool({"ErrImagePull", "ImagePullBackOff"} & set(waits)), f"its containers wait for {waits}")

        return Check("a pod fails to pull it", look)


class MissingSecret(SpecEdit, operation="name-missing-secret"):
    """Points the driver's secretEnv at a Secret that does not exist."""

    resource_kind = "NVIDIADriver"

    @classmethod
    def from_parameters(  # type: ignore[override]
        cls, operator: Installation, name: str = DRIVER_SECRET
    ) -> Self:
        return cls(operator.driver, name)

    def __init__(self, driver: NvidiaDriver, secret: str) -> None:
        if driver.timeline.state.find(SECRET, NAMESPACE, secret):
            raise Inconclusive(f"the Secret {secret} exists; choose another name")
        title = f"secretEnv names the missing Secret {secret}"
        super().__init__(driver, {"secretEnv": secret}, title, restore_secret(NAMESPACE, secret, None))
        self._secret = secret

    def supply(self) -> None:
        """Create the Secret, for as long as the fault lasts."""
        with self.timeline.step(f"Create the Secret {self._secret}"):
            self.timeline.written(SECRET, create_driver_secret(self.cluster.api, self._secret))
            self._note_end()


class DeletedSecret(Fault, operation="delete-secret"):
    """Deletes a Secret in the target's namespace."""

    @classmethod
    def from_parameters(cls, operator: Installation, name: str = DRIVER_SECRET) -> Self:
        return cls(operator.driver, name)

    def __init__(self, driver: NvidiaDriver, secret: str) -> None:
        if (stored := driver.timeline.state.find(SECRET, NAMESPACE, secret)) is None:
            raise Inconclusive(f"there is no Secret {secret} to delete")
        restore = restore_secret(NAMESPACE, secret, stored)
        super().__init__(driver.cluster, driver.timeline, f"the Secret {secret} is deleted", restore)
        self._secret = secret

    def apply(self) -> Check:
        self.cluster.api.delete(SECRET, NAMESPACE, self._secret)
        return Check(
            f"the Secret {self._secret} does not exist",
            lambda state: Finding(state.find(SECRET, NAMESPACE, self._secret) is None, "it exists"),
        )


class InertNodeLabel(Fault, operation="add-inert-node-label"):
    """Adds a label that means nothing to the operator, which makes it reconcile."""

    _LABEL = "gpu-conformance.invalid/inert"

    def __init__(self, operator: Installation) -> None:
        self._node = operator.cluster.nodes[0]
        self._change = {"metadata": {"labels": {self._LABEL: "true"}}}
        title = "an inert node label causes a reconcile"
        super().__init__(operator.cluster, operator.timeline, title, undo_edit(NODE, "", self._node, self._change))

    def apply(self) -> Check:
        self.cluster.api.patch(NODE, "", self._node, self._change)

        def look(state: State) -> Finding:
            labels = (state.find(NODE, "", self._node) or {}).get("metadata", {}).get("labels", {})
            return Finding(self._LABEL in labels, "it does not")

        return Check(f"{self._node} has the label", look)


def is_applied(change: Any, stored: Any) -> bool:
    if isinstance(change, dict):
        return all(is_applied(value, (stored or {}).get(key)) for key, value in change.items())
    return change is None or change == stored  # a removed field may come back as its default
