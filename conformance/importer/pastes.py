"""The objects in what kubectl printed, as people paste it: with prompts, fences and words around it."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from textwrap import dedent
from typing import Any

import yaml

from conformance.errors import UsageError
from conformance.importer.node_texts import described_nodes
from conformance.kube.api import Object
from conformance.yaml_files import MAX_DEPTH, _Loader

# What kubectl prints inside an object, such as a ConfigMap's text, is indented by four or more.
_BETWEEN_OUTPUTS = re.compile(
    r"""(?:
        ---(?:\s.*)? | \.\.\.\s* | [ ]{0,3}(?:```|~~~).* | </?(?:details|summary|pre|code)\b.*
      | (?:\$|%|>|\u276f|\u279c)(?:\s.*)? | (?:\#\s*)?(?:sudo\s)?(?:kubectl|oc|k)\s(?:.*\s)?(?:get|describe)\s.*
      | (?:\(\S+\)\s)?(?:[\w.-]+@[\w.-]+|\[[\w.-]+@|PS\s|[A-Z]:\\)[^$\#%>]*[$\#%>].*
      | (?:Warning:|Error\sfrom\sserver|No\sresources\sfound|[EWI]\d{4}\s).*
    )""",
    re.VERBOSE,
)
_OPENING_KEY = re.compile(r"(apiVersion|kind|Name):")  # the last is of `kubectl describe`
_HAS_FIELDS = re.compile(r"^ +\w+:(?: |$)", re.MULTILINE)
_NAMES_A_KIND = re.compile(r"""(?:^|[{,])[ \t-]{0,200}["']?(?:kind|apiVersion)["']?[ \t]{0,200}:""", re.MULTILINE)
_IS_JSON = re.compile(r'\s*(//|(\[\s*)?\{\s*["/])')
_SPACE = re.compile(r"\s*")
_REMEDY = "paste all that kubectl printed, with its indentation"


def text_of(content: bytes, source: str) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise UsageError(f"{source} is neither text nor a tar or zip archive; save it as plain UTF-8 text") from error
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", unicodedata.normalize("NFC", text))  # a terminal's colours
    return re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")  # a web page keeps indentation with those spaces


def objects_in(text: str, source: str, note: Callable[[str], None]) -> Iterator[Object]:
    for line, output in _outputs(text):
        if nodes := list(described_nodes(output)):
            yield from nodes
        elif _NAMES_A_KIND.search(output):
            yield from _items(_parsed(dedent(output), source, line), f"{source}, line {line}")
        elif _HAS_FIELDS.search(output):
            note(f"What follows line {line} is left out, since it is no whole object.")


def _outputs(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. Two may follow each other with nothing between them."""
    first, lines, opened = 1, list[str](), set[str]()
    for number, line in enumerate(dedent(text).split("\n"), start=1):
        is_between, key = _BETWEEN_OUTPUTS.fullmatch(line[:1000]), _OPENING_KEY.match(line)
        if is_between or (key and opened and (key[1] in opened or "Name" in {*opened, key[1]})):
            yield first, "\n".join([*lines, ""])
            first, lines, opened = number, [], set()
        lines.append("" if is_between else line)
        opened.update(key.groups() if key else ())
    yield first, "\n".join(lines)


def _parsed(output: str, source: str, line: int) -> Any:
    try:
        documents = list(_json_values(output)) if _IS_JSON.match(output) else list(yaml.load_all(output, _Loader))
        return _plain(documents, iter(range(2 * len(output))))
    except yaml.MarkedYAMLError as error:
        line += error.problem_mark.line if error.problem_mark else 0
        problem = f"invalid YAML ({error.problem})" if type(error).__module__.startswith("yaml") else "a repeated key"
        raise UsageError(f"{source}, line {line}: {problem}; {_REMEDY}") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}, line {line + error.lineno - 1}: invalid JSON ({error.msg}); {_REMEDY}") from error
    except RecursionError as error:
        raise UsageError(f"{source}, line {line}: it nests or expands too far; {_REMEDY}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source}, from line {line}: a character or number is unreadable; {_REMEDY}") from error


def _json_values(output: str) -> Iterator[Any]:
    decoder, at, output = json.JSONDecoder(), 0, output.rstrip()
    while at < len(output):
        space = _SPACE.match(output, at)
        value, at = decoder.raw_decode(output, space.end() if space else at)
        yield value


def _plain(value: Any, allowance: Iterator[int], depth: int = 0) -> Any:
    """A copy with JSON's types only. Aliases let a small text stand for an enormous or endless one."""
    if depth > MAX_DEPTH or next(allowance, None) is None:
        raise RecursionError
    if isinstance(value, dict):
        keys = sorted((key for key in value if value[key] is not None), key=str)
        return {str(key): _plain(value[key], allowance, depth + 1) for key in keys}
    if isinstance(value, list):
        return [_plain(inner, allowance, depth + 1) for inner in value if inner is not None]
    is_plain = isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def _items(found: Any, place: str) -> Iterator[Object]:
    if isinstance(found, dict) and isinstance(found.get("items"), list):
        found = found["items"]
    if isinstance(found, list):
        for number, item in enumerate(found, start=1):
            yield from _items(item, place + f", item {number}" * (len(found) > 1))
    elif isinstance(found, dict) and found.keys() & {"apiVersion", "kind"}:
        metadata = found.get("metadata")
        if not (isinstance(found.get("kind"), str) and isinstance(metadata, dict) and metadata.get("name")):
            raise UsageError(f"{place}: an object lacks its kind or its metadata.name; {_REMEDY}")
        if not isinstance(labels := metadata.get("labels", {}), dict):
            raise UsageError(f"{place}: the labels are no mapping; {_REMEDY}")
        labels = {key: as_text(value) for key, value in labels.items()}
        yield found | {"metadata": metadata | {"name": str(metadata["name"]), "labels": labels}}


def as_text(value: object) -> str:
    """Of what someone has typed without its quotes."""
    return json.dumps(value) if isinstance(value, bool) else str(value)
