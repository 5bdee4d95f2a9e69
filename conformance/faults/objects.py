"""Faults that delete, edit or add an object behind the target's back."""

from typing import Self

from conformance.errors import Inconclusive
from conformance.faults.configuration import is_applied
from conformance.faults.fault import Fault
from conformance.faults.undo import Step, delete_object, recreate_object, undo_edit
from conformance.kube.api import Kind, Object
from conformance.kube.objects import owners_of
from conformance.targets.installed.installation import Installation
from conformance.targets.setups import Feature
from conformance.targets.target import image_values
from conformance.timeline.checks import Check, Finding
from conformance.timeline.state import State


class _ObjectFault(Fault):
    """It is about an object in the target's namespace, or one that has none."""

    def __init__(self, operator: Installation, kind: Kind, name: str) -> None:
        operator.timeline.watch([kind])
        self._operator, self._kind, self._name = operator, kind, name
        state = operator.timeline.state
        self._before = state.find(kind, state.namespace, name) or state.find(kind, "", name) or {}
        if not self._before:
            raise Inconclusive(f"there is no {kind.name} {name}")
        self._namespace = self._before["metadata"].get("namespace", "")

    def _describe(self, event: str, step: Step) -> None:
        operator = self._operator
        super().__init__(operator.cluster, operator.timeline, f"the {self._kind.name} {self._name} {event}", step)

    def _now(self, state: State) -> Object:
        return state.find(self._kind, self._namespace, self._name) or {}

    def _is_another(self, found: Object) -> bool:
        return bool(found.get("metadata", {}).get("uid") != self._before["metadata"]["uid"])


class DeletedObject(_ObjectFault, operation="delete-object"):
    """Deletes an object of the target. Afterwards it is put back, unless it has returned."""

    def __init__(self, operator: Installation, kind: Kind, name: str) -> None:
        super().__init__(operator, kind, name)
        self._describe("is deleted", recreate_object(kind, self._before))

    def apply(self) -> Check:
        self.cluster.api.delete(self._kind, self._namespace, self._name)

        def look(state: State) -> Finding:
            now = self._now(state)
            return Finding(self._is_another(now) or "deletionTimestamp" in now["metadata"], "it is still there")

        return Check("its deletion has begun", look)

    @property
    def is_gone_with_its_own(self) -> Check:
        def look(state: State) -> Finding:
            uid = self._before["metadata"]["uid"]
            left = [
                f"{found['kind']} {found['metadata']['name']}"
                for found in state.everything()
                if uid in (found["metadata"]["uid"], *(owner["uid"] for owner in owners_of(found)))
            ]
            return Finding(not left, f"{', '.join(left[:5]) or 'nothing'} is left")

        return Check(f"the {self._kind.name} {self._name} is gone, with all that it owned", look)

    @property
    def has_returned(self) -> Check:
        def look(state: State) -> Finding:
            return Finding(bool(now := self._now(state)) and self._is_another(now), "it is missing")

        return Check(f"the {self._kind.name} {self._name} returns", look)


class EditedObject(_ObjectFault, operation="edit-object"):
    """Applies a merge patch to an object of the target."""

    def __init__(self, operator: Installation, kind: Kind, name: str, change: Object) -> None:
        super().__init__(operator, kind, name)
        self._change = change
        self._describe("is edited", undo_edit(kind, self._namespace, name, change))

    def apply(self) -> Check:
        changed = self.cluster.api.patch(self._kind, self._namespace, self._name, self._change)
        self.timeline.written(self._kind, changed)
        is_stored = is_applied(self._change, changed)
        return Check("the change is stored", lambda _: Finding(is_stored, "the API dropped part of it"))

    @property
    def is_corrected(self) -> Check:
        def look(state: State) -> Finding:
            return Finding(not is_applied(self._change, self._now(state)), "the edit is still there")

        return Check(f"the edit of the {self._kind.name} {self._name} is undone", look)


class ExtraDriver(Fault, operation="add-driver"):
    """Adds an NVIDIADriver with the image of the installed driver and these fields."""

    @classmethod
    def from_parameters(cls, operator: Installation, name: str, spec: Object | None = None) -> Self:
        return cls(operator, name, spec or {})

    def __init__(self, operator: Installation, name: str, spec: Object) -> None:
        self._kind, self._name = Feature.NVIDIA_DRIVER.kind, name
        super().__init__(
            operator.cluster, operator.timeline, f"an NVIDIADriver {name} exists", delete_object(self._kind, "", name)
        )
        installed = {**image_values("driver"), "manager": image_values("driver-manager")}
        self._spec = {"driverType": "gpu", **installed, **spec}

    def apply(self) -> Check:
        self.timeline.watch([self._kind])
        self.cluster.api.create(self._kind, "", {"metadata": {"name": self._name}, "spec": self._spec})
        return Check("it exists", lambda state: Finding(bool(state.find(self._kind, "", self._name)), "not yet"))
