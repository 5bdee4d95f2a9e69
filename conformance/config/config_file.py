"""`--config FILE`: the options as YAML, checked against a schema."""

import difflib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.config.layers import Layer, anchored
from conformance.config.options import OPTIONS, Option
from conformance.errors import UsageError
from conformance.yaml_files import read_document

FORMAT = 1
_TEXT = {"type": ["string", "number"], "minLength": 1}
_FORMS: dict[str, tuple[dict[str, Any], str]] = {
    "one": (_TEXT, "one value"),
    "many": (_TEXT | {"type": ["string", "number", "array"], "items": _TEXT}, "a value or a list of values"),
    "pairs": (
        {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}},
        "a mapping of plain values",
    ),
    "switch": ({"type": "boolean"}, "true or false"),
}
_NOT_PLAIN = re.compile(r"(?i)^([-+]?\d+|true|false|null)$|[\\,{]")
_COMMA_SEPARATED = ("profile",)


def schema() -> dict[str, Any]:
    properties = {
        name: {
            "description": option.help,
            **({"enum": list(option.choices)} if option.choices else _form_of(option)[0]),
        }
        for name, option in OPTIONS.items()
    }
    return {"type": "object", "additionalProperties": False, "properties": {"format": {"const": FORMAT}, **properties}}


def read_config(path: Path) -> Layer:
    import jsonschema  # slow to import

    content = read_document(path)
    given = {key: value for key, value in content.items() if value is not None or key not in OPTIONS}
    if str(given.pop("format", FORMAT)) != str(FORMAT):
        raise UsageError(f"{path} is not in format {FORMAT}; upgrade gpu-conformance to read it")
    for error in jsonschema.Draft202012Validator(schema()).iter_errors(given):
        key = str(error.path[0] if error.path else next(key for key in given if key not in OPTIONS))
        raise UsageError(f"{content.place_of(path, key)}: {_complaint(key, given.get(key))}")
    flags = {name: _as_flag_values(OPTIONS[name], value) for name, value in _with_texts_apart(given).items()}
    return anchored(flags, path.parent)


def _with_texts_apart(given: dict[str, Any]) -> dict[str, Any]:
    """Under `set`, a text that `--set` would take for something else, such as "580", is for `--set-string`."""
    texts = {
        key: text for key, text in given.get("set", {}).items() if isinstance(text, str) and _NOT_PLAIN.search(text)
    }
    if not (texts := texts | given.get("set-string", {})):
        return given
    plain = {key: value for key, value in given.get("set", {}).items() if key not in texts}
    literal = {key: re.sub(r"[\\,{]", r"\\\g<0>", text) for key, text in texts.items()}
    return given | {"set": plain, "set-string": literal}


def _complaint(key: str, value: object) -> str:
    if key not in OPTIONS:
        return f"there is no option {key!r}; {_suggestion(key, list(OPTIONS)) or 'see docs/running.md'}"
    if choices := OPTIONS[key].choices:
        return f"{key} must be one of {', '.join(choices)}; {_suggestion(str(value), choices) or 'correct it'}"
    return f"{key} must be {_form_of(OPTIONS[key])[1]}; correct it"


def _suggestion(word: str, known: Sequence[str]) -> str:
    return "".join(f"did you mean {match}?" for match in difflib.get_close_matches(word.lower()[:80], known, n=1))


def _form_of(option: Option) -> tuple[dict[str, Any], str]:
    if option.name == "set-string":
        return {"type": "object", "additionalProperties": {"type": "string"}}, "a mapping of texts in quotes"
    return _FORMS["many" if option.name in _COMMA_SEPARATED else option.form]


def _as_flag_values(option: Option, value: Any) -> Any:
    if option.form == "pairs":
        return [f"{key}={item if isinstance(item, str) else json.dumps(item)}" for key, item in value.items()]
    if option.form == "many":
        return list(map(str, value if isinstance(value, list) else [value]))
    if isinstance(value, list):
        return ",".join(map(str, value))
    return value if option.form == "switch" else str(value)
