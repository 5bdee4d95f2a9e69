"""Faults that a cluster's administrator could make."""

from typing import Any

from conformance.clusters.api import NODE, SECRET, ApiError, Object
from conformance.faults.fault import Fault
from conformance.targets.dra import GpuCluster, Ports
from conformance.targets.driver import NvidiaDriver, create_driver_secret
from conformance.targets.installation import Installation
from conformance.targets.resources import Resource
from conformance.targets.setups import NAMESPACE
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State


class SpecEdit(Fault):
    """Applies a merge patch to a resource's spec, and afterwards puts back exactly what was there."""

    def __init__(self, resource: Resource, change: Object, title: str) -> None:
        self._resource, self._change = resource, change
        self._before = resource.spec(resource.timeline.state)
        super().__init__(resource.timeline, title, kind=resource.kind.name, name=resource.name, spec=self._before)

    def apply(self) -> Check:
        self._resource.edit(self._change)

        def look(state: State) -> Finding:
            return Finding(_is_applied(self._change, self._resource.spec(state)), "the API dropped part of the change")

        return Check(f"{self._resource.kind.name} has the change", look)

    def revert(self) -> None:
        stored = self._resource.api.get(self._resource.kind, "", self._resource.name)
        self._resource.edit(patch_between(stored["spec"], self._before))


class CollidingPorts(SpecEdit):
    def __init__(self, dra: GpuCluster, ports: Ports) -> None:
        super().__init__(dra, ports.change(), f"colliding ports, {ports}")


class DeletedSecret(Fault):
    """Deletes a Secret of the driver's. Healing creates it anew."""

    def __init__(self, driver: NvidiaDriver, secret: str, title: str = "") -> None:
        super().__init__(driver.timeline, title or f"the Secret {secret} is deleted", secret=secret)
        self._driver, self._secret = driver, secret

    def apply(self) -> Check:
        self._driver.api.delete(SECRET, NAMESPACE, self._secret)
        return Check(
            f"the Secret {self._secret} does not exist",
            lambda state: Finding(state.find(SECRET, NAMESPACE, self._secret) is None, "it exists"),
        )

    def revert(self) -> None:
        try:
            self.timeline.written(SECRET, create_driver_secret(self._driver.api, self._secret))
        except ApiError as error:
            if error.status != 409:
                raise


class MissingSecret(DeletedSecret):
    """Points the driver's secretEnv at a Secret that does not exist. Healing creates it."""

    def __init__(self, driver: NvidiaDriver, secret: str) -> None:
        super().__init__(driver, secret, f"secretEnv names the missing Secret {secret}")

    def apply(self) -> Check:
        is_missing = super().apply()
        self._driver.edit({"secretEnv": self._secret})
        return is_missing


class InertNodeLabel(Fault):
    """Adds a label that means nothing to the operator, which makes it reconcile."""

    _LABEL = "gpu-conformance.invalid/inert"

    def __init__(self, operator: Installation) -> None:
        self._api, self._node = operator.cluster.api, operator.cluster.nodes[0]
        super().__init__(
            operator.timeline, "an inert node label causes a reconcile", node=self._node, label=self._LABEL
        )

    def apply(self) -> Check:
        self._set("true")

        def look(state: State) -> Finding:
            labels = (state.find(NODE, "", self._node) or {}).get("metadata", {}).get("labels", {})
            return Finding(self._LABEL in labels, "it does not")

        return Check(f"{self._node} has the label", look)

    def revert(self) -> None:
        self._set(None)

    def _set(self, value: str | None) -> None:
        change = {"metadata": {"labels": {self._LABEL: value}}}
        self.timeline.written(NODE, self._api.patch(NODE, "", self._node, change))


def patch_between(old: Object, new: Object) -> Object:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_mappings = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = patch_between(old[key], value) if both_mappings else value
    return patch


def _is_applied(change: Any, stored: Any) -> bool:
    if isinstance(change, dict):
        return all(_is_applied(value, (stored or {}).get(key)) for key, value in change.items())
    return change is None or change == stored  # a removed field may come back as its default
