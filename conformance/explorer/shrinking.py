"""Cuts a trial down to the fewest steps, and its edits to the fewest fields, that still show an offence."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

from conformance.config.plans import Heal
from conformance.explorer.steps import IMAGE_KEYS, Step, edit_spec, parts_of
from conformance.explorer.values import leaves
from conformance.faults.operations import Operation
from conformance.kube.api import Object
from conformance.targets.schemas import Field
from conformance.targets.values import nested
from conformance.yaml_files import merged

T = TypeVar("T")
Shows = Callable[[Sequence[Step]], bool]


def shrunk(steps: Sequence[Step], shows: Shows, schemas: Mapping[str, Object]) -> list[Step]:
    """An operation goes together with its heal."""
    operations = [step for step in steps if isinstance(step, Operation)]
    steps = _with_only(steps, fewest(operations, lambda kept: shows(_with_only(steps, kept))))
    for operation in [step for step in steps if isinstance(step, Operation) and step.name == "edit-spec"]:
        steps = _with_fewest_fields(steps, operation, shows, schemas)
    return list(steps)


def fewest(items: Sequence[T], suffice: Callable[[list[T]], bool]) -> list[T]:
    """No single one of the result can go. All of the items together are taken to suffice."""

    def needed(candidates: list[T], others: list[T], may_be_none: bool) -> list[T]:
        if may_be_none and suffice(ordered(others)):
            return []
        if len(candidates) == 1:
            return candidates
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        of_first = needed(first, others + second, True)
        return of_first + needed(second, others + of_first, bool(of_first))

    def ordered(chosen: list[T]) -> list[T]:
        return [item for item in items if any(item is other for other in chosen)]

    return ordered(needed(list(items), [], True)) if items else []


def _with_only(steps: Sequence[Step], operations: Sequence[Operation]) -> list[Step]:
    return [step for step in steps if any((step.of if isinstance(step, Heal) else step) is kept for kept in operations)]


def _with_fewest_fields(
    steps: Sequence[Step], edit: Operation, shows: Shows, schemas: Mapping[str, Object]
) -> list[Step]:
    kind = edit.parameters["kind"]
    groups: dict[Field, Object] = {}
    for path, value in parts_of(edit.parameters["change"], {leaf.path: leaf for leaf in leaves(schemas[kind])}):
        key = (*path[:-1], "") if path[-1] in IMAGE_KEYS else path  # the parts of an image's name stay together
        groups[key] = merged(groups.get(key, {}), nested(path, value))

    def with_fields(changes: Sequence[Any]) -> list[Step]:
        smaller = edit_spec(kind, reduce(merged, changes, {}))
        return [
            smaller if step is edit else Heal(of=smaller) if isinstance(step, Heal) and step.of is edit else step
            for step in steps
        ]

    if len(groups) < 2:
        return list(steps)
    return with_fields(fewest([*groups.values()], lambda changes: bool(changes) and shows(with_fields(changes))))
