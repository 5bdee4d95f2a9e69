"""The fields that a target's CRDs describe. Features are told from these, never from a version number."""

from collections.abc import Iterator, Sequence

from conformance.kube.api import Object

Field = tuple[str, ...]  # a kind, or VALUES for the chart, and the keys below its spec
VALUES = "values"


def spec_schemas(definitions: Sequence[Object]) -> dict[str, Object]:
    """The schema of the spec in each CRD, by kind."""
    return {
        definition["spec"]["names"]["kind"]: _properties(version["schema"]["openAPIV3Schema"]).get("spec", {})
        for definition in definitions
        for version in definition["spec"]["versions"]
        if version.get("storage")
    }


def has_field(schema: Object, keys: Sequence[str]) -> bool:
    if not keys or "additionalProperties" in schema:
        return "properties" in schema or "type" in schema or "anyOf" in schema
    return keys[0] in _properties(schema) and has_field(_properties(schema)[keys[0]], keys[1:])


def described_fields(schema: Object, above: Field = ()) -> Iterator[tuple[Field, Object]]:
    """Every field outside lists, but for the deprecated ones."""
    for key, inner in _properties(schema).items():
        if "deprecated" not in inner.get("description", "").lower():
            yield (*above, key), inner
            yield from described_fields(inner, (*above, key))


def given_fields(given: Object, above: Field = ()) -> Iterator[tuple[Field, object]]:
    for key, value in given.items():
        yield (*above, key), value
        if isinstance(value, dict):
            yield from given_fields(value, (*above, key))


def _properties(schema: Object) -> dict[str, Object]:
    return dict(schema.get("properties", {}))
