"""A chart's values, and what to try for each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from conformance.explorer.chart.helm import value_at
from conformance.explorer.chart.templates import Templates
from conformance.explorer.values import TOKEN, Leaf, Sample, fits, samples, token
from conformance.kube.api import Object
from conformance.targets.schemas import Field

Assignment = dict[Field, Any]
Origin = Literal["values", "templates", "definition"]
_TEXT = {"type": "string"}
_MAP = {"type": "object", "additionalProperties": _TEXT}
TEXTS, OBJECTS = {"type": "array", "items": _TEXT}, {"type": "array", "items": {"type": "object"}}
_BY_NAME: dict[str, Object] = {
    r"env|tolerations": OBJECTS,
    r"(?i)args|.*pullSecrets": TEXTS,
    r"(?i).*(labels|annotations)|nodeSelector": _MAP,
    r"(?i).*(securityContext|affinity)|resources": {"type": "object"},
    r"featureGates": {"type": "object", "additionalProperties": {"type": "boolean"}},
}
NUMERIC = "numeric"  # the label of a name that consists of digits


@dataclass
class Value:
    path: Field
    schema: Object
    origin: Origin
    default: Any = None
    is_known: bool = True  # its type is not a guess
    is_typed: bool = False  # its schema is a CRD's, so that whatever fits is valid
    is_gate: bool = False
    choices: list[str] = field(default_factory=list)
    examples: list[Any] = field(default_factory=list)  # from the profile

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_switch(self) -> bool:
        return self.schema.get("type") == "boolean"

    @property
    def is_text(self) -> bool:
        return self.schema.get("type") == "string"

    @property
    def is_collection(self) -> bool:
        return self.schema.get("type") in ("array", "object")

    @property
    def is_mode(self) -> bool:
        """One of a few words, as opposed to a text with one special case."""
        return bool(self.choices) and all(re.fullmatch(r"[\w-]+", choice) for choice in self.choices)

    @property
    def marker(self) -> Any:
        """Something recognisable. A template takes any text as true, and prints it where it would print true."""
        if not (self.usual and (self.examples or self.is_collection)):
            return token(self.path)
        given = self.usual.value
        is_unmarked = isinstance(given, dict) and not TOKEN.search(repr(given))
        return given | {token(self.path): "1"} if is_unmarked else given

    @property
    def usual(self) -> Sample | None:
        """What it has while others are tried: something that is neither empty nor the default."""
        given = [sample for sample in self.samples if sample.value and sample.label not in (NUMERIC, "tricky")]
        return next((sample for sample in given if sample.value != self.default), given[0] if given else None)

    @cached_property
    def samples(self) -> list[Sample]:
        made = [Sample(example, f"example {number}") for number, example in enumerate(self.examples)]
        if not (made or self.is_mode):
            made = samples(Leaf(self.path, self.schema))
            made += self._for_careless_templates() if self.is_text else []
        made += [Sample(choice, choice) for choice in self.choices if all(choice != one.value for one in made)]
        if self.schema.get("x-kubernetes-int-or-string"):
            made.append(Sample(0, "empty", (), False))
        if self.default:  # which may be needed
            made = [replace(sample, is_surely_valid=False) if sample.label == "empty" else sample for sample in made]
        return [*made, Sample(None, "null", (), self.default in (None, "", [], {}))]

    def _for_careless_templates(self) -> Iterator[Sample]:
        key, digits = self.path[-1], int(token(self.path)[2:], 16) % 9000 + 1000
        if key in ("version", "tag") or str(self.default).isdigit():
            yield Sample(digits, "number", (str(digits),))  # which is what --set makes of digits
        elif key.lower().endswith("selector"):
            yield Sample(f"!{token(self.path)}", "tricky", (token(self.path),))
        elif samples(Leaf(self.path, self.schema))[:1] == [Sample(token(self.path), "set", (token(self.path),), False)]:
            may_be_a_path = not (self.is_typed or self.default or re.search("(?i)name", key))
            if fits(str(digits), self.schema) and not may_be_a_path and not str(self.default).startswith("/"):
                yield Sample(str(digits), NUMERIC, (str(digits),), False)

    def is_sure_of(self, sample: Sample) -> bool:
        """Whether a chart has to take it."""
        return (self.is_typed or (self.is_known and sample.is_surely_valid)) and sample.label != NUMERIC

    def sample_of(self, given: Any) -> Sample:
        same = (sample for sample in self.samples if sample.value == given and type(sample.value) is type(given))
        return next(same, Sample(given, "other", (), False))


def chart_values(defaults: Object, installed: Object, templates: Templates) -> dict[Field, Value]:
    """Those of values.yaml, and those that only the templates know. `installed` has a setup's values too."""
    found = {value.path: value for value in _given(defaults)}
    for path in [path for path, value in found.items() if value.default == {} and value_at(installed, path)]:
        if not _named_schema(path):  # it is a block, not a map
            del found[path]
    for value in _given(installed):
        if value.path in found:
            found[value.path].default = found[value.path].default or value.default
        elif any(value.path[:depth] in templates.printed for depth in range(1, len(value.path) + 1)):
            found[value.path] = replace(value, origin="templates")
    for path in sorted(templates.read):
        is_block = any(other[: len(path)] == path != other for other in (*templates.read, *found))
        if path not in found and not is_block:
            schema = _named_schema(path)
            guess = _TEXT if path in templates.printed else {"type": "boolean"}
            is_known = bool(schema) or path[-1] in ("version", "tag")
            found[path] = Value(path, schema or guess, "templates", value_at(defaults, path), is_known)
    for path, value in found.items():
        value.is_gate, value.choices = path in templates.gates, templates.choices.get(path, [])
    return found


def _named_schema(path: Field) -> Object:
    return next((schema for pattern, schema in _BY_NAME.items() if re.fullmatch(pattern, path[-1])), {})


def _given(values: Object, above: Field = ()) -> Iterator[Value]:
    types = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    for key, default in values.items():
        path = (*above, key)
        named, kind = _named_schema(path), types.get(type(default))
        if key == "resources" and isinstance(default, dict) and not set(default) <= {"limits", "requests", "claims"}:
            named = {}
        if named and kind in (named["type"], None):
            yield Value(path, named, "values", default)
        elif isinstance(default, str) and re.fullmatch(r"\d+%", default):
            yield Value(path, {"x-kubernetes-int-or-string": True}, "values", default)
        elif isinstance(default, dict) and default:
            yield from _given(default, path)
        else:
            schema = {"array": TEXTS, "object": _MAP}.get(kind or "", {"type": kind or "string"})
            yield Value(path, schema, "values", default, kind not in ("array", "object", None))


def as_values(assignment: Assignment) -> Object:
    """A longer path goes into the value of a shorter one, unless that is null."""
    values: Object = {}
    for path in sorted(assignment, key=len):
        block: Any = values
        for key in path[:-1]:
            block = block.setdefault(key, {}) if isinstance(block, dict) else None
        if isinstance(block, dict):
            block[path[-1]] = dict(given) if isinstance(given := assignment[path], dict) else given
    return values


def as_assignment(values: Object, known: Iterable[Field], above: Field = ()) -> Assignment:
    paths = set(known)
    assignment: Assignment = {}
    for key, given in values.items():
        path = (*above, key)
        if path in paths or not (isinstance(given, dict) and given):
            entries = given if isinstance(given, dict) else {}
            inner = {name: entry for name, entry in entries.items() if (*path, name) in paths}
            assignment |= {(*path, name): entry for name, entry in inner.items()}
            rest = {name: entry for name, entry in given.items() if name not in inner} if inner else given
            assignment |= {path: rest} if rest or not inner else {}
        else:
            assignment |= as_assignment(given, paths, path)
    return assignment
