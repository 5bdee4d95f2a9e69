"""The one table of options, for the command line, the configuration file and plain pytest."""

from argparse import BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from conformance.errors import UsageError
from conformance.images.registries import is_archive
from conformance.reporting.waivers import shipped_waivers
from conformance.targets.sources.charts import is_local
from conformance.targets.target import OPERATOR

EXISTING = "existing"
DEFAULT_OUT = "reports/latest"
Layer = dict[str, Any]  # the options from one source: by name, a text, a list of texts or a switch


@dataclass(frozen=True)
class Option:
    name: str
    metavar: str
    help: str
    form: Literal["one", "many", "pairs", "switch"] = "one"
    choices: tuple[str, ...] = ()


TARGET_OPTIONS = (
    Option(
        "target",
        "",
        "the software under test; there is no default",
        choices=("gpu-operator", "dra-driver", "reference"),
    ),
    Option("version", "V", "a published release, such as v26.7.0; with --chart, the version in that repository"),
    Option("chart", "REF", "a chart: folder, archive, repository URL, REPOSITORY/NAME or oci://"),
    Option("checkout", "DIR", "a checkout of the target, for its chart and assets"),
    Option("binaries", "DIR", "the executables built from it, under their upstream names"),
    Option("dra-checkout", "DIR", "a checkout of the DRA driver, if --binaries has its executables too"),
    Option("upgrade-from", "V_OR_REF", "the older release, chart or checkout for chart-upgrade"),
    Option("image", "ROLE=REF", "a real image, or a file from `docker save`, for the operator or an operand", "pairs"),
    Option("defect", "NAME", "switch on a defect of the reference operator", "many"),
    Option("values", "FILE", "chart values", "many"),
    Option("set", "KEY=VALUE", "one chart value; wins over --values", "pairs"),
    Option("set-string", "KEY=VALUE", "the same, but the value is text even if it looks like a number", "pairs"),
    Option("deadline", "NAME=SECONDS", "override one of the waits", "pairs"),
)
CLUSTER_OPTIONS = (
    Option(
        "provider", "", "where the cluster comes from (default: auto)", choices=("auto", "embedded", "kind", EXISTING)
    ),
    Option("node-image", "REF", "kind's node image, or `offline` for one assembled from packages"),
    Option("kubernetes", "V", "kind's Kubernetes version, such as 1.34"),
    Option("nodes", "N", "GPU nodes (default: 1)"),
    Option("gpu-profile", "NAME_OR_FILE", "the mock GPUs: a100 (default), gb200, h100, l40s, t4 or a YAML file"),
    Option("gpu-backend", "", "whose mock NVML the nodes get (default: own)", choices=("own", "nvml-mock")),
    Option("nvml-mock", "REF_OR_FILE", "an image of nvml-mock, or its library, instead of the pinned image"),
    Option("real-time", "", "leave probe delays and restart back-off as they are", "switch"),
    Option("mirror", "FROM=TO", "fetch images and charts whose address starts with FROM from TO", "pairs"),
)
CONTEXT = Option("context", "NAME", "with --provider existing, the context in your kubeconfig")
NAMESPACE = Option("namespace", "NAME", "where the target is installed there, if it cannot be searched for")
EXISTING_OPTIONS = (
    CONTEXT,
    NAMESPACE,
    Option("expect-gpus", "N", "the physical GPUs that the whole cluster has, however they are shared or split"),
    Option("expect-nodes", "N", "the GPU nodes that the cluster has"),
    Option("allow-disruptive", "", "allow faults on an existing cluster", "switch"),
    Option("node", "NAME", "a node that may be disturbed", "many"),
    Option("allow-cluster-wide", "", "also allow faults that reach beyond those nodes", "switch"),
    Option("dry-run", "", "list the changes that the faults would make, and make none", "switch"),
)
OUT = Option("out", "DIR", f"where the reports go (default: {DEFAULT_OUT})")
GATE_OPTIONS = (
    Option("strict", "", "let advisory results decide the exit status too", "switch"),
    Option("baseline", "FILE", "the results.json of an earlier run; only new failures fail"),
    Option("waivers", "NAME_OR_FILE", "failures that are accepted until a date", "many"),
)
RUN_OPTIONS = (
    Option("profile", "NAME", "only the scenarios of a profile, or of several: core,dra"),
    Option("workers", "N", "clusters at once (default: 1)"),
    Option("shard", "I/N", "run only this part of the scenarios; `report` merges the parts"),
    Option("repeat", "N", "run everything that often, and report the flake rate"),
    Option("shuffle", "SEED", "run in an order that this text decides"),
    Option("bundle", "FILE", "also write the evidence as one archive, for `verify`"),
    *GATE_OPTIONS,
    OUT,
)
SCENARIOS = Option(
    "scenarios", "ID_OR_FILE", "ids, globs, upstream issue numbers, plans or experiments (default: all)", "many"
)
CONFIG = Option("config", "FILE", "a YAML file of options; flags win over it")
LAYERED = (*TARGET_OPTIONS, *CLUSTER_OPTIONS, *EXISTING_OPTIONS, *RUN_OPTIONS, SCENARIOS)

# An option from a later source makes these from earlier ones void, because the two could not stand together.
_DISPLACES = {
    "version": ("checkout", "binaries", "dra-checkout"),
    "chart": ("checkout", "binaries", "dra-checkout", "version"),
    "checkout": ("chart", "version"),
    "scenarios": ("profile", "scenarios"),
    "profile": ("scenarios",),
    "defect": ("defect",),
    "node": ("node",),
}
_OF_ONE_TARGET = ("version", "chart", "checkout", "binaries", "dra-checkout", "upgrade-from", "image", "defect")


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
    given = {option.name: getattr(parsed, destination(option), None) for option in LAYERED}
    for name in (name for name, value in given.items() if value == ""):
        raise UsageError(f"--{name} is empty; give it a value, or leave it out")
    return anchored({name: value for name, value in given.items() if value not in (None, [])}, Path.cwd())


def is_plan_or_experiment(selector: str) -> bool:
    return selector.endswith((".yaml", ".yml", ".json"))


def anchored(layer: Layer, folder: Path) -> Layer:
    """Make the paths absolute, so that they mean the same from any folder."""

    def anchor(name: str, text: str) -> str:
        role, equals, text = text.partition("=") if name == "image" else ("", "", text)
        try:
            path = folder / (Path(text).expanduser() if text.startswith("~/") else text)
            return role + equals + (str(path.resolve()) if _is_path(name, text, path) else text)
        except (OSError, ValueError) as error:
            raise UsageError(f"--{name} {text[:100]!r} cannot be a path; correct it") from error

    def each(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(name, text) for text in value]
        return anchor(name, value) if isinstance(value, str) else value

    return {name: each(name, value) for name, value in layer.items()}


def _is_path(name: str, text: str, path: Path) -> bool:
    """Some options take either a path or a name."""
    match name:
        case "chart":
            return path.exists() or is_local(text)
        case "upgrade-from":
            return path.exists()
        case "gpu-profile" | "nvml-mock":
            return path.is_file()
        case "waivers":
            return text not in shipped_waivers()
        case "image":
            return is_archive(text)
        case "scenarios":
            return is_plan_or_experiment(text) and path.exists()
    return name in ("checkout", "binaries", "dra-checkout", "values", "out", "baseline", "bundle")


def combined(layers: Sequence[Layer]) -> Layer:
    """Later layers win. Lists grow."""
    result: Layer = {}
    for layer in layers:
        void = {other for name in layer for other in _DISPLACES.get(name, ())}
        if layer.get("target", result.get("target")) != result.get("target", layer.get("target")):
            void |= set(_OF_ONE_TARGET)
        if any(map(_is_operator_image, layer.get("image", []))):
            void.add("binaries")
        result = {name: value for name, value in result.items() if name not in void}
        if "set-string" in result:  # Helm would let it win over any `set`
            keys = {pair.partition("=")[0] for pair in layer.get("set", [])}
            result["set-string"] = [pair for pair in result["set-string"] if pair.partition("=")[0] not in keys]
        if "binaries" in layer and "image" in result:
            result["image"] = [pair for pair in result["image"] if not _is_operator_image(pair)]
        result |= {
            name: result.get(name, []) + value if isinstance(value, list) else value for name, value in layer.items()
        }
    return result


def _is_operator_image(pair: str) -> bool:
    return pair.startswith(f"{OPERATOR}=")


def pairs(options: Layer, name: str) -> dict[str, str]:
    split = [text.partition("=") for text in options.get(name, [])]
    for key, _, value in split:
        if not (key and value):
            metavar = next(option.metavar for option in LAYERED if option.name == name)
            raise UsageError(f"--{name} {key!r} is no pair; write it as {metavar}")
    return {key: value for key, _, value in split}


def count(options: Layer, name: str, most: int) -> int:
    text = options.get(name, "1")
    if text not in map(str, range(1, most + 1)):
        raise UsageError(f"{text!r} is not a number of {name}; use 1 to {most}")
    return int(text)


def as_flags(options: Layer) -> list[str]:
    """The flags for the same target on the same kind of cluster."""
    flags = []
    for name in (option.name for option in (*TARGET_OPTIONS, *CLUSTER_OPTIONS, *EXISTING_OPTIONS)):
        given = options.get(name)
        for value in filter(None, given if isinstance(given, list) else [given]):
            flags.append(f"--{name}" if value is True else f"--{name}={value}")
    return flags
