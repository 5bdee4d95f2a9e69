"""The user's chart values. Helm itself reads the files and assignments, so that they mean what they do there."""

import base64
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.programs.helm import run_helm
from conformance.targets.schemas import given_fields
from conformance.yaml_files import merged, read_content

_PRINTING_CHART = {
    "Chart.yaml": "{apiVersion: v2, name: values, version: 1.0.0}",
    "templates/values.yaml": "values: {{ toJson .Values | b64enc }}",
}


class SetInteger(int):
    """From `--set`. Helm holds it as an integer, and a number from a file as a float, which prints as 1e+06."""


def user_values(files: Sequence[str], assignments: Sequence[str], texts: Sequence[str] = ()) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for file in files:
        values = merged(values, values_in(Path(file)))
    flags = [
        *(_flag("--set", assignment) for assignment in assignments),
        *(_flag("--set-string", text) for text in texts),
    ]
    return merged(values, _as_helm_reads(flags, "", "--set", SetInteger)) if flags else values


def values_in(file: Path) -> dict[str, Any]:
    content = read_content(file)
    try:
        text = content.decode(json.detect_encoding(content))  # Helm would refuse the UTF-16 that PowerShell writes
    except UnicodeError as error:
        raise UsageError(f"{file} is not readable YAML; save it as plain UTF-8 text") from error
    return _as_helm_reads(["--values=-"], text, str(file), int)


def helm_input(values: dict[str, Any]) -> tuple[list[str], str]:
    """The flags and the standard input that give Helm these values again."""
    integers = [(path, value) for path, value in given_fields(values) if isinstance(value, SetInteger)]
    flags = ["--set=" + ".".join(map(escaped, path)) + f"={value}" for path, value in integers]
    text = json.dumps(values, default=str, ensure_ascii=False)
    return ["--values=-", *flags], re.sub(r"[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", text)


def escaped(text: str) -> str:
    """Escape a key or a value for `--set`."""
    return re.sub(r"[\\.,=\[{]", r"\\\g<0>", text)


def assigned_text(assignment: str) -> dict[str, Any]:
    """The value of an assignment as it was typed, at its path."""
    key, _, text = assignment.partition("=")
    return nested([part.replace("\\.", ".") for part in re.split(r"(?<!\\)\.", key)], text)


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


def _flag(option: str, assignment: str) -> str:
    key, equals, text = assignment.partition("=")
    if not equals or not all(re.split(r"(?<!\\)\.", key)):
        start = re.split(r"[^\w.]", key)[0]  # what follows may be the value
        raise UsageError(f"{option} {start!r} is not an assignment; write it as a.b=value")
    if "[" in key or text.startswith("{") or re.search(r"(?<!\\),[\w.]+=", text):
        raise UsageError(f"{option} {key!r} takes one plain value; repeat {option}, or put lists in a --values file")
    return f"{option}={key}=" + re.sub(r"(\\.)|,", lambda found: found[1] or r"\,", text)


def _as_helm_reads(flags: Sequence[str], text: str, source: str, integer: type[int]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as chart:
        Path(chart, "templates").mkdir()
        for name, content in _PRINTING_CHART.items():
            Path(chart, name).write_text(content)
        done = run_helm(["template", chart, *flags], text)
    if done.returncode:
        raise _refusal(source, " ".join(done.stderr.split()))
    printed = base64.b64decode(done.stdout.split()[-1])
    if not printed:  # JSON has no such numbers
        raise UsageError(f"{source} holds .inf or .nan; put it in quotes")
    values: dict[str, Any] = json.loads(printed, parse_int=integer)
    return values


def _refusal(source: str, complaint: str) -> UsageError:
    if "into Go value of type map" in complaint:
        return UsageError(f"{source} must hold `key: value` pairs at its top level; correct the file")
    if found := re.search(r"yaml: (line \d+)?(?:: )?([^:']*[^:' ])", complaint):
        return UsageError(f"{source}{', ' + found[1] if found[1] else ''}: invalid YAML ({found[2]}); correct the file")
    return UsageError(f"Helm cannot read {source} ({complaint.removeprefix('Error: ')[:200]}); correct it")
