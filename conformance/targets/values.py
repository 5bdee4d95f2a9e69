"""The user's chart values, from `--values` and `--set`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.yaml_files import merged, read_mapping

_CONSTANTS = {"true": True, "false": False, "null": None}


def user_values(files: Sequence[str], assignments: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for part in [*(read_mapping(Path(file)) for file in files), *map(_assigned, assignments)]:
        values = merged(values, part)
    return values


def nested(path: Sequence[str], value: Any) -> dict[str, Any]:
    return {path[0]: nested(path[1:], value) if path[1:] else value}


def overridden(wanted: dict[str, Any], final: Any, prefix: str = "") -> Iterator[str]:
    """The paths at which `final` does not have the user's value."""
    for key, value in wanted.items():
        actual = final.get(key) if isinstance(final, dict) else None
        if isinstance(value, dict):
            yield from overridden(value, actual, f"{prefix}{key}.")
        elif actual != value:
            yield f"{prefix}{key}"


def unknown(wanted: dict[str, Any], defaults: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The paths that a chart's defaults do not have. An empty mapping takes any key."""
    for key, value in wanted.items():
        if key not in defaults:
            yield f"{prefix}{key}"
        elif isinstance(value, dict) and isinstance(defaults[key], dict) and defaults[key]:
            yield from unknown(value, defaults[key], f"{prefix}{key}.")


def _assigned(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    path = [part.replace("\\.", ".") for part in re.split(r"(?<!\\)\.", key)]
    if not equals or not all(path):
        raise UsageError(f"--set {key!r} is not an assignment; write it as a.b=value")
    if "[" in key or text.startswith("{") or re.search(r",[\w.]+=", text):
        raise UsageError(f"--set {key!r} takes one plain value; repeat --set, or put lists in a --values file")
    return nested(path, int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else _CONSTANTS.get(text, text))
