"""The installation that an experiment acts on, and what it has done to it so far."""

from dataclasses import dataclass, field

from conformance.faults.operations import InForce
from conformance.runner.kept_installation import kept_installation
from conformance.timeline.checks import Check


@dataclass
class Session(InForce):
    undisturbed: dict[str, Check] = field(default_factory=dict)
    last_finding: str = ""
    is_in_method: bool = False


_active: Session | None = None


def activate(session: Session | None) -> None:
    global _active
    _active = session


def active() -> Session | None:
    return _active


def current() -> Session:
    """Under plain `chaos run`, the first activity finds the cluster that `up` left."""
    if _active is None:
        activate(Session(kept_installation()))
    assert _active
    return _active
