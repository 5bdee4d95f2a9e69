"""Fields of nested mappings, by their dotted paths."""

from typing import Any

from conformance.kube.api import Object


def field(mapping: Object, path: str) -> Any:
    value: Any = mapping
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def put(mapping: Object, path: str, value: Any) -> None:
    *above, last = path.split(".")
    for key in above:
        mapping = mapping.setdefault(key, {})
    mapping[last] = value


def take(mapping: Object, path: str) -> Any:
    """Remove it, and the mappings that this empties."""
    key, _, rest = path.partition(".")
    if not rest:
        return mapping.pop(key, None)
    value = take(mapping[key], rest) if key in mapping else None
    if mapping.get(key) == {}:
        del mapping[key]
    return value
