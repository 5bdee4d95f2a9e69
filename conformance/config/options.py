"""The typed model of the options. Each field is also a flag, a key of the configuration file and a pytest option."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from conformance.clusters.cluster import MAX_NODES, MAX_SIMULATED_NODES
from conformance.config.layers import Layer, combined
from conformance.errors import UsageError

EXISTING, SIMULATED = "existing", "simulated"
_DEFAULT_OUT = "reports/latest"
_MAX_WORKERS, _MAX_ROUNDS, _MAX_EXPECTED = 64, 100, 10_000_000
Group = Literal[
    "target", "cluster", "existing", "run", "bundle", "gate", "explore", "positional"
]  # commands take whole groups
Form = Literal["one", "many", "pairs", "switch"]


@dataclass(frozen=True)
class Option:
    """How a user writes one option."""

    name: str
    metavar: str
    help: str
    form: Form = "one"
    choices: tuple[str, ...] = ()
    group: Group = "run"
    most: int = 0  # makes it a count, from 1 to this
    is_mapping: bool = False  # only the last pair for each key counts

    def parse(self, given: Any) -> Any:
        """Turn the value in a layer into that of the field."""
        if self.most:
            if not (re.fullmatch(r"[0-9]{1,9}", given) and 0 < int(given) <= self.most):
                raise UsageError(f"--{self.name} {given[:40]!r} is no count; give a whole number from 1 to {self.most}")
            return int(given)
        if self.is_mapping:
            return dict(map(self._pair, given))
        return tuple(given) if isinstance(given, list) else given

    def _pair(self, text: str) -> tuple[str, str]:
        key, _, value = text.partition("=")
        if not (key and value):
            raise UsageError(f"--{self.name} {key!r} is no pair; write it as {self.metavar}")
        return key, value


def _field(default: Any, option: Option) -> Any:
    return field(default_factory=lambda: default, metadata={"option": option})


def _text(group: Group, metavar: str, help: str, default: str = "") -> Any:
    return _field(default, Option("", metavar, help, group=group))


def _choice(group: Group, choices: tuple[str, ...], help: str, default: str = "") -> Any:
    return _field(default, Option("", "", help, choices=choices, group=group))


def _count(group: Group, most: int, help: str, default: int | None = None) -> Any:
    return _field(default, Option("", "N", help, group=group, most=most))


def _switch(group: Group, help: str, default: bool | None = False) -> Any:
    return _field(default, Option("", "", help, "switch", group=group))


def _list(group: Group, metavar: str, help: str, form: Form = "many") -> Any:
    return _field((), Option("", metavar, help, form, group=group))


def _mapping(group: Group, metavar: str, help: str) -> Any:
    return _field({}, Option("", metavar, help, "pairs", group=group, is_mapping=True))


@dataclass(frozen=True, kw_only=True)
class Options:
    """To add an option, add a field. If it is a path, name it in `layers._is_path` too."""

    target: str = _choice(
        "target", ("gpu-operator", "dra-driver", "reference"), "the software under test; there is no default"
    )
    version: str = _text(
        "target", "V", "a published release, such as v26.7.0; with --chart, the version in that repository"
    )
    chart: str = _text("target", "REF", "a chart: folder, archive, repository URL, REPOSITORY/NAME or oci://")
    checkout: str = _text("target", "DIR", "a checkout of the target, for its chart and assets")
    binaries: str = _text("target", "DIR", "the executables built from it, under their upstream names")
    dra_checkout: str = _text("target", "DIR", "a checkout of the DRA driver, if --binaries has its executables too")
    upgrade_from: str = _text("target", "V_OR_REF", "the older release, chart or checkout to upgrade from")
    upgrade_from_binaries: str = _text("target", "DIR", "the executables built from that older checkout")
    image: Mapping[str, str] = _mapping(
        "target", "ROLE=REF", "a real image, or a file from `docker save`, for the operator or an operand"
    )
    defect: Sequence[str] = _list("target", "NAME", "switch on a defect of the reference operator")
    values: Sequence[str] = _list("target", "FILE", "chart values")
    apply: Sequence[str] = _list(
        "target", "FILE", "objects to create before the chart is installed, such as ConfigMaps"
    )
    set: Sequence[str] = _list("target", "KEY=VALUE", "one chart value; wins over --values", "pairs")
    set_string: Sequence[str] = _list(
        "target", "KEY=VALUE", "the same, but the value is text even if it looks like a number", "pairs"
    )
    deadline: Sequence[str] = _list("target", "NAME=SECONDS", "override one of the waits", "pairs")

    provider: str = _choice(
        "cluster",
        ("auto", "embedded", "kind", SIMULATED, EXISTING),
        "where the cluster comes from (default: auto)",
        "auto",
    )
    node_image: str = _text("cluster", "REF", "kind's node image, or `offline` for one assembled from packages")
    kubernetes: str = _text("cluster", "V", "kind's Kubernetes version, such as 1.34")
    nodes: int = _count("cluster", MAX_SIMULATED_NODES, f"GPU nodes (default: 1); above {MAX_NODES}, simulated ones", 1)
    gpu_profile: str = _text(
        "cluster", "NAME_OR_FILE", "the mock GPUs: a100 (default), gb200, h100, l40s, t4 or a YAML file", "a100"
    )
    gpu_backend: str = _choice("cluster", ("own", "nvml-mock"), "whose mock NVML the nodes get (default: own)")
    nvml_mock: str = _text(
        "cluster", "REF_OR_FILE", "an image of nvml-mock, or its library, instead of the pinned image"
    )
    real_time: bool = _switch("cluster", "leave probe delays and restart back-off as they are, and take no shortcut")
    mirror: Mapping[str, str] = _mapping(
        "cluster", "FROM=TO", "fetch images and charts whose address starts with FROM from TO"
    )

    context: str = _text("existing", "NAME", "with --provider existing, the context in your kubeconfig")
    namespace: str = _text("existing", "NAME", "where the target is installed there, if it cannot be searched for")
    expect_gpus: int | None = _count(
        "existing", _MAX_EXPECTED, "the physical GPUs that the whole cluster has, however they are shared or split"
    )
    expect_nodes: int | None = _count("existing", _MAX_EXPECTED, "the GPU nodes that the cluster has")
    allow_disruptive: bool = _switch("existing", "allow faults on an existing cluster")
    node: Sequence[str] = _list("existing", "NAME", "a node that may be disturbed, and that gets the test pods")
    allow_cluster_wide: bool = _switch("existing", "also allow faults that reach beyond those nodes")
    dry_run: bool = _switch("existing", "list the changes, the missing rights and the duration, and change nothing")
    workload_image: str = _text("existing", "REF", "the image of the test pods (default: one of the node's operands')")
    workload_command: str = _text("existing", "TEXT", "a command in that image, which must succeed with one GPU")

    profile: str = _text("run", "NAME", "only the scenarios of a profile, or of several: core,dra")
    fast: bool = _switch("run", "use simulated kubelets where they suffice, and confirm failures on real ones")
    workers: int = _count("run", _MAX_WORKERS, "clusters at once (default: 1)", 1)
    shard: str = _text("run", "I/N", "run only this part of the scenarios; `report` merges the parts")
    repeat: int | None = _count("run", _MAX_ROUNDS, "run everything that often, and report the flake rate")
    shuffle: str = _text("run", "SEED", "run in an order that this text decides")
    bundle: str = _text("bundle", "FILE", "also write the evidence as one archive, for `verify`")
    about: str = _text("bundle", "FILE", "the organisation, product, version and contact that the bundle names")
    anonymize: bool = _switch("bundle", "replace the names and addresses in the bundle")
    strict: bool | None = _switch("gate", "let advisory results decide the exit status too", None)
    baseline: str = _text("gate", "FILE", "the results.json of an earlier run; only new failures fail")
    waivers: Sequence[str] = _list("gate", "NAME_OR_FILE", "failures that are accepted until a date")
    out: str = _text("run", "DIR", f"where the reports go (default: {_DEFAULT_OUT})", _DEFAULT_OUT)
    strategy: Sequence[str] = _list("explore", "NAME", "only this strategy, or several: fields,chart (default: all)")
    setup: Sequence[str] = _list("explore", "NAME", "only this setup, or several: nvidia-driver,gpu-cluster")
    seed: str = _text("explore", "TEXT", "decides the random inputs (default: 0)", "0")
    budget: str = _text("explore", "TIME", "go on searching until this much time has passed, as in 2h or 45m")
    scenarios: Sequence[str] = _list(
        "positional", "ID_OR_FILE", "ids, globs, upstream issue numbers, plans or experiments (default: all)"
    )

    given: Layer = field(default_factory=dict, repr=False)  # as the user wrote them, to save or repeat them

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "Options":
        """Later layers win."""
        given = combined(layers)
        parsed = {
            name.replace("-", "_"): option.parse(given[name]) for name, option in OPTIONS.items() if name in given
        }
        return cls(**parsed, given=given)

    def given_of(self, options: Iterable[Option]) -> Layer:
        return {option.name: self.given[option.name] for option in options if option.name in self.given}


OPTIONS: dict[str, Option] = {
    name: replace(declared.metadata["option"], name=name)
    for declared in fields(Options)
    if declared.metadata and (name := declared.name.replace("_", "-"))
}


def _in(*groups: Group) -> tuple[Option, ...]:
    return tuple(option for option in OPTIONS.values() if option.group in groups)


TARGET_OPTIONS, CLUSTER_OPTIONS, EXISTING_OPTIONS = _in("target"), _in("cluster"), _in("existing")
GATE_OPTIONS, BUNDLE_OPTIONS, RUN_OPTIONS = _in("gate"), _in("bundle"), _in("run", "bundle", "gate")
EXPLORE_OPTIONS = (*_in("explore", "gate"), *(OPTIONS[name] for name in ("workers", "shard", "out")))
