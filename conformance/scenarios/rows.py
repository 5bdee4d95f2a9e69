"""Helpers for the tables of cases in the general scenarios."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from conformance.faults import DeletedObject, Fault, SpecEdit
from conformance.fixtures import (
    Capability,
    Feature,
    Installation,
    Setup,
    scenario,
)

POLICY, DRIVER, CLUSTER = Feature.CLUSTER_POLICY, Feature.NVIDIA_DRIVER, Feature.GPU_CLUSTER
OPERATOR_BUG, DRA_BUG = "NVIDIA/gpu-operator#{}".format, "kubernetes-sigs/dra-driver-nvidia-gpu#{}".format
Object = dict[str, Any]
Field = tuple[str, ...]
REAL = (Capability.REAL_KUBELETS,)  # for what depends on probes, ports, scripts, hooks or an operand's own requests
general = partial(scenario, profiles=["resilience"], needs_schemas=True)
stack = partial(scenario, profiles=["stack"], needs_schemas=True)


@dataclass(frozen=True)
class Change:
    """A fault that is yet to be made, and the fields that the target needs for it."""

    on: Callable[[Installation], Fault]
    fields: tuple[Field, ...] = ()


def edit(feature: Feature, patch: Object, name: str = "") -> Change:
    """A merge patch to the spec of the chart's resource, or of the one with that name."""

    def make(operator: Installation) -> Fault:
        resource = operator.resource(feature.kind.name, name)
        return SpecEdit(resource, patch, f"{feature.kind.name} {resource.name} has other {', '.join(patch)}")

    return Change(make, fields_of(feature, patch))


def fault(kind: Callable[..., Fault], *arguments: Any, fields: tuple[Field, ...] = (), **options: Any) -> Change:
    return Change(lambda operator: kind(operator, *arguments, **options), fields)


def deleted(feature: Feature) -> Change:
    return fault(DeletedObject, feature.kind, feature.instance)


def fields_of(feature: Feature, patch: Object) -> tuple[Field, ...]:
    def below(path: Field, value: object) -> Iterator[Field]:
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield (*path, key)
            yield from below((*path, key), inner)

    return tuple(below((feature.kind.name,), patch))


@contextmanager
def made(operator: Installation, changes: Sequence[Change]) -> Iterator[None]:
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(change.on(operator))
        yield


def switched(on: bool, *blocks: str) -> Object:
    return {block: {"enabled": on} for block in blocks}


def config_map(name: str, *files: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": dict.fromkeys(files, "# empty"),
    }


def row(setup: Setup, *changes: Change, **others: Any) -> dict[str, Any]:
    fields = tuple(field for change in changes for field in change.fields)
    return {"setup": setup, "changes": changes, "fields": fields, **others}


def pristine(setup: Setup) -> Setup:
    """The same setup, shared only by scenarios that prove that they leave it equal to a fresh install."""
    return replace(setup, variant="pristine")
