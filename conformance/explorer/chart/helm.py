"""Rendering a chart."""

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml

from conformance.explorer.values import TOKEN
from conformance.kube.api import Object
from conformance.programs.helm import run_helm
from conformance.targets.setup_values import values_of
from conformance.targets.setups import CLUSTER_POLICY, DRA_CHART, GPU_CLUSTER, NAMESPACE, NVIDIA_DRIVER
from conformance.targets.target import Target
from conformance.targets.values import escaped, helm_input
from conformance.yaml_files import merged, read_mapping

Render = dict[str, Any]  # any of: setup, values, namespace, release, api_versions
Place = tuple[str | int, ...]
SETUPS = {"cluster-policy": CLUSTER_POLICY, "nvidia-driver": NVIDIA_DRIVER, "gpu-cluster": GPU_CLUSTER}
_OWN_CHART = {"dra": DRA_CHART}
USUAL_APIS = ["resource.k8s.io/v1", "resource.k8s.io/v1/DeviceClass"]


class _Loader(yaml.CSafeLoader):
    """Reads as Kubernetes does, and notes repeated keys."""

    repeated: list[str]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        self.repeated += [key for key in set(keys) if keys.count(key) > 1]
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
_Loader.add_multi_constructor("!", lambda _, __, node: node.value if isinstance(node.value, str) else None)


@dataclass(frozen=True, eq=False)
class Document:
    content: Object
    repeated_keys: list[str]
    template: str

    @property
    def kind(self) -> str:
        return str(self.content.get("kind"))

    @cached_property
    def metadata(self) -> Object:
        return metadata if isinstance(metadata := self.content.get("metadata"), dict) else {}

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or "")

    @property
    def title(self) -> str:
        return f"{self.kind} {self.name}".strip()

    @cached_property
    def scalars(self) -> list[tuple[Place, Any]]:
        return list(scalars(self.content))

    @cached_property
    def tokens(self) -> dict[str, list[Place]]:
        """Where each one is, as a value or as a key."""
        places: dict[str, list[Place]] = {}
        for place, value in self.scalars:
            for token in TOKEN.findall(f"{place[-1]} {value}"):
                places.setdefault(token, []).append(place)
        return places

    @cached_property
    def text(self) -> str:
        return "\0".join(f"{place[-1]}\0{value}" for place, value in self.scalars)


@dataclass(frozen=True)
class Output:
    documents: Sequence[Document] = ()
    error: str = ""

    @property
    def is_refusal(self) -> bool:
        """By `fail`, `required` or a schema of the values, and so on purpose."""
        return bool(re.search(r"execution error at|specifications of the schema", self.error))

    @property
    def tokens(self) -> set[str]:
        return {token for document in self.documents for token in document.tokens}


class Renderer:
    def __init__(self, target: Target) -> None:
        self.target = target
        setups = _OWN_CHART if target.is_dra_chart else SETUPS
        self.setups = {name: target.values_for(setup) for name, setup in setups.items() if not target.lacks(setup)}
        self.manifest = read_mapping(target.chart / "Chart.yaml")
        self.name = str(self.manifest["name"])
        self._folder = tempfile.TemporaryDirectory()
        self._chart = _lean_copy(target.chart, Path(self._folder.name, "chart"))
        self._outputs: dict[str, Output] = {}

    def setup_of(self, render: Render) -> str:
        return str(render.get("setup") or next(iter(self.setups)))

    def __call__(self, render: Render) -> Output:
        values = merged(self.setups[self.setup_of(render)], render.get("values", {}))
        flags, text = helm_input(values)
        command = ["template", render.get("release", self.name), str(self._chart), *_flags(render), *flags]
        key = json.dumps([command, values], sort_keys=True, default=str)
        if key not in self._outputs:
            done = run_helm(command, text)
            error = done.stderr.partition("Error: ")[2].partition("Use --debug")[0] or done.stderr
            self._outputs[key] = Output(error=" ".join(error.split())) if done.returncode else _parsed(done.stdout)
        return self._outputs[key]


def helm_steps(renders: Sequence[Render], target: Target | None = None) -> list[str]:
    """Commands for a bug report, in which $CHART is the chart's folder. A target spares them its defaults."""

    def step(render: Render) -> str:
        setup = (SETUPS | _OWN_CHART).get(render.get("setup", ""))
        values = merged(values_of(setup) if setup else {}, render.get("values", {}))
        assignments = _assignments(values, target.default_values if target else {})
        words = [*_flags(render), *(f"--set-json={assignment}" for assignment in assignments)]
        release = [render["release"]] if "release" in render else []
        release = release or ([read_mapping(target.chart / "Chart.yaml")["name"]] if target else [])
        return f'{shlex.join(["helm", "template", *release])} "$CHART" {shlex.join(words)}'

    return [step(render) for render in renders]


def _assignments(values: Object, defaults: Any, above: str = "") -> Iterator[str]:
    for key, value in values.items():
        usual = defaults.get(key, ...) if isinstance(defaults, dict) else ...
        if isinstance(value, dict) and value:
            yield from _assignments(value, usual, f"{above}{escaped(key)}.")
        elif value != usual:
            yield f"{above}{escaped(key)}={json.dumps(value, separators=(',', ':'))}"


def scalars(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalars(inner, (*place, key))
    else:
        yield place, value


def value_at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _flags(render: Render) -> list[str]:
    versions = (f"--api-versions={version}" for version in render.get("api_versions", USUAL_APIS))
    return [f"--namespace={render.get('namespace', NAMESPACE)}", *versions]


def _lean_copy(chart: Path, copy: Path) -> Path:
    """Without the subcharts' manifests, which are someone else's, and the CRDs, which Helm is slow to load."""
    reads_files = any(".Files" in file.read_text(errors="replace") for file in chart.glob("templates/**/*.*"))

    def left_out(folder: str, names: list[str]) -> list[str]:
        parts = Path(folder).relative_to(chart).parts
        if parts[:1] == ("charts",) and "templates" in parts:
            return [name for name in names if not name.startswith("_")]
        return ["crds"] if parts or not reads_files else []

    return Path(shutil.copytree(chart, copy, ignore=left_out))


def _parsed(manifests: str) -> Output:
    try:
        return Output([document for text in re.split(r"(?m)^---\s*$", manifests) if (document := _document(text))])
    except yaml.YAMLError as error:
        return Output(error=f"YAML parse error: {' '.join(str(error).split())}")


@lru_cache(maxsize=4096)
def _document(text: str) -> Document | None:
    """Most documents are the same in most renders, and so is all that is worked out from them."""
    loader = _Loader(text)
    loader.repeated = []
    content = loader.get_single_data()
    template = "".join(re.findall(r"(?m)^# Source: .*?templates/(.*)", text)[:1])
    return Document(content, loader.repeated, template) if isinstance(content, dict) and content else None
