"""Edits and creations for a search. Its cluster is thrown away, so they save no undo record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from conformance.explorer.observer import Observer
from conformance.faults.operations import Operation
from conformance.faults.patches import patch_between, patched, reversal
from conformance.kube.api import CONFIG_MAP, SECRET, Object

_PLAIN_KINDS = {kind.name: kind for kind in (CONFIG_MAP, SECRET)}


@dataclass(frozen=True)
class Applied:
    end: Callable[[], None]
    suspends: tuple[str, ...] = ()


@dataclass
class QuickOperations:
    """Taking an edit back can wait for the next one, which spares the target a reconcile."""

    observer: Observer
    _owed: dict[str, list[Object]] = field(default_factory=dict)  # merge patches, by the resource's kind

    def apply(self, operation: Operation) -> Applied | None:
        """None for an operation that has no quick form."""
        given, operator = operation.parameters, self.observer.operator
        if operation.name == "edit-spec":
            return Applied(partial(self._owe, given["kind"], self._edit(given["kind"], given["change"])))
        if operation.name == "create-object" and (kind := _PLAIN_KINDS.get(given["manifest"]["kind"])):
            api, namespace = operator.cluster.api, operator.cluster.namespace
            operator.timeline.written(kind, api.create(kind, namespace, given["manifest"]))

            def delete() -> None:
                self.flush()
                api.delete(kind, namespace, given["manifest"]["metadata"]["name"])

            return Applied(delete)
        return None

    def flush(self) -> None:
        for kind in [*self._owed]:
            self._edit(kind, {})

    def _edit(self, kind: str, change: Object) -> Object:
        """Return the merge patch that takes it back."""
        resource = self.observer.operator.resource(kind)
        stored = before = resource.spec(resource.timeline.state)
        for owed in self._owed.get(kind, ()):
            before = patched(before, owed)
        resource.edit(patch_between(stored, patched(before, change)))
        self._owed.pop(kind, None)
        return reversal(change, before)

    def _owe(self, kind: str, change: Object) -> None:
        self._owed.setdefault(kind, []).append(change)
