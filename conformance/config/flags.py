"""The options as flags, for our own parser and for pytest's."""

from argparse import BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from conformance.config.layers import Layer, anchored
from conformance.config.options import CLUSTER_OPTIONS, EXISTING_OPTIONS, OPTIONS, TARGET_OPTIONS, Option, Options
from conformance.errors import UsageError

CONFIG = Option("config", "FILE", "a YAML file of options; flags win over it")


def add_options(add: Callable[..., object], options: Iterable[Option], renamed: dict[str, str] | None = None) -> None:
    for option in options:
        form: dict[str, Any] = {"choices": option.choices} if option.choices else {"metavar": option.metavar}
        if option.form != "one":
            form = {"action": BooleanOptionalAction} if option.form == "switch" else form | {"action": "append"}
        flags = ["-n"] * (option.name == "workers") + [f"--{(renamed or {}).get(option.name, option.name)}"]
        add(*flags, dest=destination(option), default=None, help=option.help, **form)


def destination(option: Option) -> str:
    return f"conformance_{option.name.replace('-', '_')}"


def layer_of_flags(parsed: Namespace) -> Layer:
    given = {option.name: getattr(parsed, destination(option), None) for option in OPTIONS.values()}
    for name in (name for name, value in given.items() if value == ""):
        raise UsageError(f"--{name} is empty; give it a value, or leave it out")
    return anchored({name: value for name, value in given.items() if value not in (None, [])}, Path.cwd())


def as_flags(options: Options) -> list[str]:
    """The flags for the same target on the same kind of cluster."""
    flags = []
    for name, given in options.given_of((*TARGET_OPTIONS, *CLUSTER_OPTIONS, *EXISTING_OPTIONS)).items():
        for value in filter(None, given if isinstance(given, list) else [given]):
            flags.append(f"--{name}" if value is True else f"--{name}={value}")
    return flags
