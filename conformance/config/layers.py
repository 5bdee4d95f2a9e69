"""The options as each source gives them, and how the sources combine. This is also the form in which they are saved."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.images.registries import is_archive
from conformance.reporting.waivers import shipped_waivers
from conformance.targets.sources.charts import is_local
from conformance.targets.target import OPERATOR

Layer = dict[str, Any]  # the options from one source: by name, a text, a list of texts or a switch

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

    def anchor_all(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(name, text) for text in value]
        return anchor(name, value) if isinstance(value, str) else value

    return {name: anchor_all(name, value) for name, value in layer.items()}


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
    return name in (
        "checkout",
        "binaries",
        "dra-checkout",
        "upgrade-from-binaries",
        "values",
        "apply",
        "out",
        "baseline",
        "bundle",
        "about",
    )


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
