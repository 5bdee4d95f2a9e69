"""The words that the tables of the general scenarios are written in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from conformance.faults import DeletedObject, Fault, SpecEdit
from conformance.fixtures import Installation, scenario
from conformance.kube.api import Object
from conformance.targets.installed.resources import Resource
from conformance.targets.schemas import Field, given_fields
from conformance.targets.setups import Feature, Setup

POLICY, DRIVER, CLUSTER = Feature.CLUSTER_POLICY, Feature.NVIDIA_DRIVER, Feature.GPU_CLUSTER
OPERATOR_BUG, DRA_BUG = "NVIDIA/gpu-operator#{}".format, "kubernetes-sigs/dra-driver-nvidia-gpu#{}".format
general = partial(scenario, profiles=["resilience"], needs_schemas=True)


@dataclass(frozen=True)
class Change:
    """A fault that is yet to be made, and the fields that the target needs for it."""

    on: Callable[[Installation], Fault]
    fields: tuple[Field, ...] = ()


def edit(feature: Feature, patch: Object, name: str = "") -> Change:
    """A merge patch to the spec of the chart's resource, or of the one with that name."""

    def make(operator: Installation) -> Fault:
        resource = Resource(feature, operator.cluster, operator.timeline, name)
        return SpecEdit(resource, patch, f"{feature.kind.name} {resource.name} has other {', '.join(patch)}")

    return Change(make, fields_of(feature, patch))


def fault(kind: Callable[..., Fault], *arguments: Any, fields: tuple[Field, ...] = (), **options: Any) -> Change:
    return Change(lambda operator: kind(operator, *arguments, **options), fields)


def deleted(feature: Feature) -> Change:
    return fault(DeletedObject, feature.kind, feature.instance)


def fields_of(feature: Feature, patch: Object) -> tuple[Field, ...]:
    return tuple((feature.kind.name, *field) for field, _ in given_fields(patch))


@contextmanager
def made(operator: Installation, changes: Sequence[Change]) -> Iterator[None]:
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(change.on(operator))
        yield


def switched(on: bool, *blocks: str) -> Object:
    return {block: {"enabled": on} for block in blocks}


def row(setup: Setup, *changes: Change, **others: Any) -> dict[str, Any]:
    fields = tuple(field for change in changes for field in change.fields)
    return {"setup": setup, "changes": changes, "fields": fields, **others}


def pristine(setup: Setup) -> Setup:
    """An installation that only scenarios share which prove that they leave it as a fresh one."""
    return replace(setup, variant="pristine")
