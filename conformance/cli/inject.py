"""`inject`: one operation on the kept cluster, in force until `recover`."""

import json
from argparse import Namespace
from typing import Any

import yaml

from conformance.errors import Inconclusive, UsageError, Violation
from conformance.faults.operations import Definition, InForce, Operation, definition_of, definitions
from conformance.reporting.results import printable
from conformance.runner.kept_installation import kept_installation


def inject(parsed: Namespace) -> int:
    if parsed.list == bool(parsed.operation) or (parsed.json and not parsed.list):
        raise UsageError("give either an operation or --list; `gpu-conformance inject --list` shows them all")
    if parsed.list:
        lines = [f"{definition.usage}\n    {definition.description}" for definition in definitions().values()]
        print(json.dumps(list(map(_described, definitions().values())), indent=2) if parsed.json else "\n".join(lines))
        return 0
    definition = definition_of(parsed.operation)
    operation = Operation(definition.name, dict(_parameter(definition, pair) for pair in parsed.parameters))
    operator = kept_installation()
    mask = operator.timeline.redactor.text
    try:
        fault = InForce(operator).apply(operation)
    except (Inconclusive, Violation) as error:
        raise Inconclusive(f"{definition.name} did not take effect, and is undone: {mask(str(error))}") from error
    lasting = "In force until `gpu-conformance recover`" if fault.needs_undoing else "Done"
    print(printable(f"{lasting}: {mask(fault.title)}"))
    return 0


def _parameter(definition: Definition, pair: str) -> tuple[str, Any]:
    """A text stays as it is typed. Anything else is YAML, of which JSON is a part."""
    name, equals, text = pair.partition("=")
    if not equals:
        raise UsageError(f"parameters are written as NAME=VALUE; it is: {definition.usage}")
    parameter = definition.parameters.get(name := name.replace("-", "_"))
    if parameter is None or parameter.schema.get("type", "string") == "string":
        return name, text
    try:
        return name, json.loads(json.dumps(yaml.safe_load(text), default=str))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} is no valid YAML or JSON; write a mapping as '{{key: value}}'") from error


def _described(definition: Definition) -> dict[str, Any]:
    parameters = [
        {"name": name, "schema": parameter.schema, "required": parameter.is_required}
        | ({} if parameter.is_required else {"default": parameter.default})
        for name, parameter in definition.parameters.items()
    ]
    needs = [need.name.lower().replace("_", "-") for need in definition.fault.needs]
    return {"name": definition.name, "description": definition.description, "parameters": parameters, "needs": needs}
