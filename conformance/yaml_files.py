"""Reading the YAML files that users write."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from conformance.errors import UsageError

MAX_BYTES = 1024 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 50


class _Loader(yaml.SafeLoader):
    """Keeps as text what YAML would silently change: `26.10`, `1:30` and dates."""

    def faithful_number(self, node: yaml.ScalarNode) -> Any:
        number = self.construct_yaml_float(node) if node.tag.endswith("float") else self.construct_yaml_int(node)
        in_another_base = isinstance(number, int) and node.value.startswith("0")
        return number if str(number) == node.value or in_another_base else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.faithful_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.faithful_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a file of `key: value` pairs, in UTF-8 or, with a byte order mark, UTF-16."""
    return parse_mapping(path, read_content(path))


def read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}); check the path") from error
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than 1 MiB; check that it is the file you meant")
    return content


def parse_mapping(path: Path, content: bytes) -> dict[str, Any]:
    try:
        documents = [document for document in _documents(path, content) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: invalid YAML ({error.problem}); correct the file") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not readable YAML; save it as plain UTF-8 text") from error
    if len(documents) > 1:
        raise UsageError(f"{path} holds several YAML documents; merge them into one")
    if documents and not isinstance(documents[0], dict):
        raise UsageError(f"{path} must hold `key: value` pairs at its top level; correct the file")
    mapping: dict[str, Any] = documents[0] if documents else {}
    _refuse_excess(path, mapping)
    return mapping


def _documents(path: Path, content: bytes) -> list[Any]:
    if path.suffix == ".json":  # YAML would refuse its tabs
        with suppress(ValueError):
            return [json.loads(content)]
    return list(yaml.load_all(content, _Loader))


def _refuse_excess(path: Path, mapping: dict[str, Any]) -> None:
    """Aliases let a small file stand for an enormous or endless one."""
    pending: list[tuple[Any, int]] = [(mapping, 0)]
    for seen, (value, depth) in enumerate(pending):
        if max(seen, len(pending)) > MAX_VALUES or depth > MAX_DEPTH:
            raise UsageError(f"{path} expands past {MAX_VALUES} values or {MAX_DEPTH} levels; use fewer aliases")
        if isinstance(value, dict | list):
            pending.extend((child, depth + 1) for child in (value.values() if isinstance(value, dict) else value))


def merged(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Combine nested mappings as Helm does; `override` wins."""
    result = dict(base)
    for key, value in override.items():
        both_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_mappings else value
    return result
