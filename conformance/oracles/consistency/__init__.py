"""The Consistency oracle: whether the objects of one installation fit together, rendered or on a cluster."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from conformance.kube.api import Object
from conformance.oracles.consistency import peers, references, roles, scripts, settings
from conformance.oracles.consistency.contracts import breaches
from conformance.oracles.consistency.objects import Objects
from conformance.oracles.offences import Offence
from conformance.targets.contracts import Contracts

_CHECKS = (*references.CHECKS, *roles.CHECKS, *settings.CHECKS, *scripts.CHECKS, *peers.CHECKS)


def inconsistencies(
    objects: Sequence[Object], present: Collection[tuple[str, str]] = (), contracts: Contracts | None = None
) -> Iterator[Offence]:
    """`present` has the kind and name of each object that exists without being the target's."""
    installed = Objects(objects, present)
    found: dict[str, Offence] = {}
    for offence in chain(*(check(installed) for check in _CHECKS), breaches(installed, contracts) if contracts else ()):
        first = found.setdefault(offence.name, offence)
        found[offence.name] = replace(first, inputs=tuple(sorted({*first.inputs, *offence.inputs})))
    return iter(found.values())
