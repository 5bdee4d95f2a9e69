"""The parameters of an operation, read off the signature that makes its fault."""

import inspect
import types
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from conformance.kube.api import Kind
from conformance.targets.installed.installation import OPERANDS, Installation
from conformance.targets.installed.kinds import KINDS
from conformance.targets.installed.operand import Operand
from conformance.targets.installed.resources import Resource
from conformance.targets.setups import Feature

Schema = dict[str, Any]
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", types.NoneType: "null"}
# For the objects that a fault takes: the parameter that names one, its choices, and how it is found.
_REFERENCES: dict[type, tuple[str, Collection[str], Callable[[Installation, Any], object]]] = {
    Operand: ("operand", OPERANDS, Installation.operand),
    Resource: ("kind", [feature.kind.name for feature in Feature], Installation.resource),
    Kind: ("kind", KINDS, lambda _, name: KINDS[name]),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    schema: Schema
    default: Any = inspect.Parameter.empty
    resolve: Callable[[Installation, Any], object] = lambda _, value: value

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty


def parameters_of(make: Callable[..., object]) -> dict[str, Parameter | None]:
    """By the name of each argument. The one that takes the installation has None."""
    hints = get_type_hints(make.__init__ if isinstance(make, type) else make)  # type: ignore[misc]
    return {name: _parameter(argument, hints[name]) for name, argument in inspect.signature(make).parameters.items()}


def _parameter(argument: inspect.Parameter, hint: Any) -> Parameter | None:
    if hint is Installation:
        return None
    if hint in _REFERENCES:
        name, choices, resolve = _REFERENCES[hint]
        return Parameter(name, {"enum": list(choices)}, resolve=resolve)
    return Parameter(argument.name, _schema(hint), argument.default)


def _schema(hint: Any) -> Schema:
    origin, inner = get_origin(hint), get_args(hint)
    if hint is Any:
        return {}
    if origin is Literal:
        return {"enum": list(inner)}
    if origin in (Union, types.UnionType):
        options = list(map(_schema, inner))
        return {key: value for option in options for key, value in option.items()} | {
            "type": [option["type"] for option in options]
        }
    if origin and issubclass(origin, Mapping):
        return {"type": "object", "additionalProperties": _schema(inner[1])}
    return {"type": "array", "items": _schema(inner[0])} if origin else {"type": _JSON_TYPES[hint]}
