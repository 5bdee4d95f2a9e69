"""What the oracles judge: a series of steps, each with the snapshot after it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from conformance.kube.api import Object
from conformance.oracles.snapshots import Difference, Snapshot, differences, spelled
from conformance.targets.contracts import Contracts
from conformance.targets.schemas import Field

# An input says what the target should do. A disturbance must not change that, and tampering changes what it made.
Sort = Literal["input", "disturbance", "tampering", "heal", "baseline"]
RESTART = "a restart"  # of the target, as the title of a step


@dataclass(frozen=True)
class Edit:
    """A new value of one field of a resource."""

    resource: str  # as "KIND NAME"
    path: Field
    value: Any
    old: Any = None
    tokens: tuple[str, ...] = ()  # the texts in it that ought to arrive
    is_surely_valid: bool = True

    @property
    def name(self) -> str:
        return ".".join((self.resource.partition(" ")[0], *self.path))


@dataclass(frozen=True)
class Observation:
    snapshot: Snapshot
    sort: Sort = "baseline"
    step: str = "the install"
    edits: tuple[Edit, ...] = ()  # that the step made, or took back
    node: str = ""  # the one that the step is about
    inputs: frozenset[str] = frozenset()  # the operations in force that the resources' specs do not show
    is_surely_valid: bool = True  # all that is in force
    must_converge: bool = True  # it also needs nothing that the cluster lacks
    is_tampered: bool = False
    requests: Sequence[Object] = ()  # the target's, since the step began
    panics: Sequence[str] = ()
    is_at_rest: bool = True


@dataclass(frozen=True)
class Series:
    """The oracles judge its last observation."""

    observations: Sequence[Observation]
    peers: Mapping[str, Collection[str]] = field(
        default_factory=dict
    )  # by a field's name, the places that it should reach
    noise: Collection[str] = ()  # what differs between two clean installs, as "TITLE PATH"
    contracts: Contracts | None = None

    @property
    def last(self) -> Observation:
        return self.observations[-1]

    @property
    def was_unready(self) -> bool:
        """At the last earlier step after which it had to be ready."""
        earlier = [seen for seen in self.observations[:-1] if seen.must_converge] or self.observations
        return bool(earlier[-1].snapshot.unready)

    @property
    def before(self) -> Snapshot:
        return self.observations[-2 if self.observations[1:] else -1].snapshot

    @cached_property
    def changes(self) -> list[Difference]:
        """What the last step made."""
        return self.since(self.before)

    @property
    def single_edit(self) -> Edit | None:
        """That of the last step, if it set one field and the target took it."""
        last = self.last
        is_taken = not (last.panics or last.snapshot.refusals or self.before.refusals)
        return last.edits[0] if is_taken and last.sort == "input" and len(last.edits) == 1 else None

    def since(self, earlier: Snapshot) -> list[Difference]:
        return [found for found in differences(earlier, self.last.snapshot) if address_of(found) not in self.noise]


def address_of(difference: Difference) -> str:
    return f"{difference.title} {spelled(difference.path)}"


def listed(found: Sequence[object], most: int = 4) -> str:
    return "; ".join(map(str, found[:most])) + (f"; and {len(found) - most} more" if found[most:] else "")
