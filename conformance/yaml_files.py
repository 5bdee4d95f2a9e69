"""Reading the YAML and JSON files that users write for the suite. Chart values are Helm's to read."""

import json
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer

from conformance.errors import UsageError

_SLIPS = {  # of pasting, which the parser's own words do not name
    rb"^```": "remove its Markdown fences",
    "\N{NO-BREAK SPACE}".encode(): "replace its no-break spaces with plain ones",
    rb"^ *\t": "indent with spaces, not tabs",
}
MAX_BYTES = 1024 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 50


class Document(dict[Any, Any]):
    """The mapping in a file, which can tell where each of its values stands."""

    node: yaml.Node | None = None

    def place_of(self, path: Path, *keys: object) -> str:
        """The file, and the line of what those keys and list indexes lead to."""
        node, line = self.node, ""
        for key in keys:
            if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                node = node.value[key]
                line = f", line {node.start_mark.line + 1}"
            for name, value in node.value if isinstance(node, yaml.MappingNode) and not isinstance(key, int) else ():
                if name.value == str(key):
                    line, node = f", line {name.start_mark.line + 1}", value
        return f"{path}{line}"


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser takes tabs as people type them. Python's composer cannot overflow the C stack."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):  # YAML lets a later anchor take the name of an earlier one
            self.anchors.pop(event.anchor, None)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        return node

    def faithful_number(self, node: yaml.ScalarNode) -> Any:
        """Keep as text what YAML would silently change: `26.10` and `1:30`."""
        number = self.construct_yaml_float(node) if node.tag.endswith("float") else self.construct_yaml_int(node)
        in_another_base = isinstance(number, int) and node.value.startswith("0")
        return number if str(number) == node.value or in_another_base else node.value

    def construct_document(self, node: yaml.Node) -> Any:
        document = super().construct_document(node)
        if isinstance(document, dict):
            document = Document(document)
            document.node = node
        return document


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.faithful_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.faithful_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a file of `key: value` pairs, in UTF-8 or, with a byte order mark, UTF-16."""
    return dict(read_document(path))


def read_document(path: Path) -> Document:
    documents = read_documents(path)
    if len(documents) > 1:
        raise UsageError(f"{path} holds several YAML documents; merge them into one")
    return documents[0] if documents else Document()


def read_documents(path: Path) -> list[Document]:
    """Without the empty ones."""
    content = read_content(path)
    try:
        if path.suffix == ".json":
            documents = [json.loads(content, object_pairs_hook=_json_object)]
        else:
            documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if isinstance(error, _RepeatedKey):
            raise UsageError(f"{path}{line}: {error.problem} is given twice; remove one") from error
        raise UsageError(f"{path}{line}: invalid YAML ({error.problem}); {_remedy(content, error)}") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: invalid JSON ({error.msg}); correct the file") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not readable YAML; save it as plain UTF-8 text") from error
    if not all(isinstance(document, dict) for document in documents):
        raise UsageError(f"{path} must hold `key: value` pairs at its top level; correct the file")
    _refuse_excess(path, documents)
    return [document if isinstance(document, Document) else Document(document) for document in documents]


def read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}); check the path") from error
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than 1 MiB; check that it is the file you meant")
    return content


def merged(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Combine nested mappings as Helm does; `override` wins."""
    result = dict(base)
    for key, value in override.items():
        both_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_mappings else value
    return result


class _RepeatedKey(yaml.MarkedYAMLError):
    pass


def _remedy(content: bytes, error: yaml.MarkedYAMLError) -> str:
    """The parser may notice a slip only on the next line."""
    at = error.problem_mark.line if error.problem_mark else 0
    lines = content.removeprefix(BOM_UTF8).splitlines()[max(at - 1, 0) : at + 1]
    found = (remedy for line in reversed(lines) for sign, remedy in _SLIPS.items() if re.search(sign, line))
    return next(found, "correct the file")


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
        if key.value in seen:
            raise _RepeatedKey(problem=" ".join(key.value.split())[:80], problem_mark=key.start_mark)
        seen.add(key.value)


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise _RepeatedKey(problem=" ".join(key.split())[:80])
        mapping[key] = value
    return mapping


def _refuse_excess(path: Path, documents: list[Any]) -> None:
    """Aliases let a small file stand for an enormous or endless one."""
    pending: list[tuple[Any, int]] = [(document, 0) for document in documents]
    for seen, (value, depth) in enumerate(pending):
        if max(seen, len(pending)) > MAX_VALUES or depth > MAX_DEPTH:
            raise UsageError(f"{path} expands past {MAX_VALUES} values or {MAX_DEPTH} levels; use fewer aliases")
        if isinstance(value, dict | list):
            pending.extend((child, depth + 1) for child in (value.values() if isinstance(value, dict) else value))
