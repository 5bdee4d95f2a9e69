"""Faults as data. A class that names its `operation` is thereby a step of plans, of `inject` and of Chaos Toolkit."""

import difflib
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.faults.fault import OPERATIONS, Fault
from conformance.faults.parameters import Parameter, parameters_of
from conformance.targets.installed.installation import Installation


@dataclass(frozen=True)
class Definition:
    name: str
    fault: type[Fault]

    @property
    def make(self) -> Callable[..., Fault]:
        """A class whose constructor takes more than data has `from_parameters`."""
        make: Callable[..., Fault] = self.fault.from_parameters if "from_parameters" in vars(self.fault) else self.fault  # type: ignore[attr-defined]
        return make

    @cached_property
    def arguments(self) -> dict[str, Parameter | None]:
        return parameters_of(self.make)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.arguments.values() if parameter}

    @property
    def description(self) -> str:
        return " ".join(inspect.cleandoc(self.fault.__doc__ or "").split())

    @property
    def usage(self) -> str:
        words = [
            f"{name}=..." if parameter.is_required else f"[{name}=...]" for name, parameter in self.parameters.items()
        ]
        return " ".join([self.name, *words])


@cache
def definitions() -> dict[str, Definition]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}."):
        importlib.import_module(module.name)
    return {name: Definition(name, fault) for name, fault in sorted(OPERATIONS.items())}


def definition_of(name: str) -> Definition:
    """Look up an operation by its name, which may have underscores as in Chaos Toolkit."""
    if found := definitions().get(name.replace("_", "-")):
        return found
    hint = _suggestion(name, definitions())
    raise UsageError(f"there is no operation {name[:80]!r}; {hint}`gpu-conformance inject --list` shows them all")


@dataclass(frozen=True)
class Operation:
    """A name and parameters that survive JSON. It is checked when it is made."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        import jsonschema  # slow to import

        definition = self.definition
        for name in self.parameters.keys() - definition.parameters.keys():
            hint = _suggestion(str(name), definition.parameters)
            raise UsageError(f"{self.name} has no parameter {name!r:.80}; {hint}it is: {definition.usage}")
        for name, parameter in definition.parameters.items():
            if name not in self.parameters:
                if parameter.is_required:
                    raise UsageError(f"{self.name} needs the parameter {name}; it is: {definition.usage}")
            elif not jsonschema.Draft202012Validator(parameter.schema).is_valid(self.parameters[name]):
                raise UsageError(f"{name} of {self.name} must be {_in_words(parameter.schema)}; correct it")

    @property
    def definition(self) -> Definition:
        return definition_of(self.name)

    def on(self, operator: Installation) -> Fault:
        """Make the fault for this installation, without applying it."""
        try:
            arguments = {
                argument: parameter.resolve(operator, self.parameters[parameter.name]) if parameter else operator
                for argument, parameter in self.definition.arguments.items()
                if parameter is None or parameter.name in self.parameters
            }
            return self.definition.make(**arguments)
        except ValueError as error:  # a parameter does not fit this installation
            raise UsageError(f"{self.name}: {error}") from error


@dataclass
class InForce:
    """The operations that have been applied to an installation, and not yet healed."""

    operator: Installation
    faults: list[tuple[Operation, Fault]] = field(default_factory=list)

    def apply(self, operation: Operation) -> Fault:
        fault = operation.on(self.operator).__enter__()
        self.faults.append((operation, fault))
        return fault

    def heal(self, name: str = "", only: Operation | None = None) -> None:
        """End the faults of one name, only one fault, or all, the latest first."""
        name = name and definition_of(name).name
        with ExitStack() as endings:  # one that turns out never to have taken effect leaves no other in force
            for applied in self.faults:
                if name in ("", applied[0].definition.name) and (only is None or applied[0] is only):
                    endings.callback(self._end, applied)

    def _end(self, applied: tuple[Operation, Fault]) -> None:
        applied[1].end()
        self.faults.remove(applied)


def _suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f"did you mean {match}? " for match in difflib.get_close_matches(word[:80], list(known), n=1))


def _in_words(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    words = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
    words |= {"object": "a mapping", "array": "a list", "null": "null"}
    inner = schema.get("items") or schema.get("additionalProperties")
    first, *others = [words[name] for name in ([schema["type"]] if isinstance(schema["type"], str) else schema["type"])]
    return " or ".join([first + (f" of {_in_words(inner)}" if inner else ""), *others])
