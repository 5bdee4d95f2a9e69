"""What a fault was made with, as data, so that a bug report can tell how to make it again."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.operand_table import OPERAND_TABLE

OPERAND_NAMES = {row.title: name for name, row in OPERAND_TABLE.items()} | {
    "the operator": "controller",
    "the DRA plugin": "dra-plugins",
    "the ComputeDomain controller": "dra-controller",
}


def remember_arguments(fault: Any, operation: str) -> None:
    """Scenarios call its constructor, whose arguments are the operation's parameters unless it has others."""
    if "from_parameters" in vars(fault):
        return
    initialise = fault.__init__

    @wraps(initialise)
    def remembering(self: Any, *arguments: object, **keywords: object) -> None:
        initialise(self, *arguments, **keywords)
        if type(self) is fault:
            given = inspect.signature(initialise).bind(None, *arguments, **keywords).arguments
            self._as_operation = {"operation": operation, **_as_data(given)}

    fault.__init__ = remembering


def _as_data(arguments: Mapping[str, object]) -> dict[str, Any]:
    fields: dict[str, Any] = {"parameters": {}}
    for name, value in arguments.items():
        if isinstance(value, Operand):
            fields["parameters"]["operand"] = OPERAND_NAMES.get(value.title, value.title)
            fields["matchLabels"] = value.labels
        elif value is not None:
            with suppress(TypeError):  # the installation, for one
                fields["parameters"][name] = json.loads(json.dumps(value))
    return fields
