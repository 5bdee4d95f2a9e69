"""Every operation as an action, with underscores. Each returns once it has taken effect, and lasts until `heal`."""

import inspect
from collections.abc import Callable
from typing import Any

from conformance.chaos.session import current
from conformance.faults import MissingSecret
from conformance.faults.operations import Definition, Operation, definitions


def heal(action: str = "") -> None:
    """The rollback: end the faults of one action, or all of them, the latest first. It is safe to repeat."""
    current().heal(action)


def supply_missing_secret() -> None:
    """Create the Secret that `name_missing_secret` named."""
    missing = [fault for _, fault in current().faults if isinstance(fault, MissingSecret)]
    if not missing:
        raise ValueError("no Secret is missing; call name_missing_secret first")
    missing[-1].supply()


def _action(definition: Definition) -> Callable[..., None]:
    """Chaos Toolkit checks an experiment's arguments against its signature."""
    signature = inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=parameter.default)
            for name, parameter in definition.parameters.items()
        ]
    )

    def action(*arguments: Any, **named: Any) -> None:
        current().apply(Operation(definition.name, signature.bind(*arguments, **named).arguments))

    action.__name__ = action.__qualname__ = definition.name.replace("-", "_")
    action.__doc__, action.__signature__ = definition.description, signature  # type: ignore[attr-defined]
    return action


_ACTIONS = {action.__name__: action for action in map(_action, definitions().values())}
globals().update(_ACTIONS)
FAULT_ACTIONS = tuple(_ACTIONS)
__all__ = ["heal", "supply_missing_secret"]
__all__ += FAULT_ACTIONS
