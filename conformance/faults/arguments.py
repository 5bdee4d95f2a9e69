"""What a fault was made with, as data, so that a bug report can tell how to make it again."""

import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.operand_table import OPERAND_TABLE

OPERAND_NAMES = {row.title: name for name, row in OPERAND_TABLE.items()} | {
    "the operator": "controller",
    "the DRA plugin": "dra-plugins",
    "the ComputeDomain controller": "dra-controller",
}


def as_operation(name: str, fault: type, arguments: Sequence[object], keywords: Mapping[str, object]) -> dict[str, Any]:
    """The fields of its timeline entry. There are none unless its arguments are the parameters of that operation."""
    if not name or "from_parameters" in vars(fault):
        return {}
    fields: dict[str, Any] = {"operation": name, "parameters": {}}
    bound = inspect.signature(fault.__init__).bind(None, *arguments, **keywords)  # type: ignore[misc]
    for key, value in bound.arguments.items():
        if isinstance(value, Operand):
            fields["parameters"]["operand"] = OPERAND_NAMES.get(value.title, value.title)
            fields["matchLabels"] = value.labels
        elif value is not None:
            with suppress(TypeError):  # the installation, for one
                fields["parameters"][key] = json.loads(json.dumps(value))
    return fields
