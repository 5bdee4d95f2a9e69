"""The Consistency oracle: whether the objects of one installation fit together, rendered or on a cluster."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from conformance.kube.api import Object
from conformance.oracles.consistency import peers, references, roles, scripts, settings
from conformance.oracles.consistency.objects import Objects
from conformance.oracles.offences import Offence

_CHECKS = (*references.CHECKS, *roles.CHECKS, *settings.CHECKS, *scripts.CHECKS, *peers.CHECKS)


def inconsistencies(objects: Sequence[Object], present: Collection[tuple[str, str]] = ()) -> Iterator[Offence]:
    """`present` has the kind and name of each object that exists without being the target's."""
    installed = Objects(objects, present)
    found: dict[str, Offence] = {}
    for check in _CHECKS:
        for offence in check(installed):
            first = found.setdefault(offence.name, offence)
            found[offence.name] = replace(first, inputs=tuple(sorted({*first.inputs, *offence.inputs})))
    return iter(found.values())
