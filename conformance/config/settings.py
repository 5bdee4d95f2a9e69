"""The options of a run, checked and put together."""

import os
import secrets
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

from conformance.clusters.cluster import MAX_NODES
from conformance.clusters.gpu_profile import GpuProfile
from conformance.config.config_file import read_config
from conformance.config.flags import CONFIG, as_flags, destination, layer_of_flags
from conformance.config.layers import Layer
from conformance.config.options import CLUSTER_OPTIONS, EXISTING, EXISTING_OPTIONS, SIMULATED, TARGET_OPTIONS, Options
from conformance.errors import Inconclusive, UsageError
from conformance.programs.cache import cached
from conformance.redaction import Redactor
from conformance.targets.site_objects import objects_in
from conformance.targets.sources.source import TargetSource
from conformance.targets.values import assigned_text, user_values
from conformance.timeline.deadlines import Deadlines
from conformance.yaml_files import merged

_ASSIGNING = ("--set", "--set-string")


def layers_of(parsed: Namespace) -> list[Layer]:
    config = getattr(parsed, destination(CONFIG))
    return [*([] if config is None else [read_config(Path(config))]), layer_of_flags(parsed)]


@dataclass(frozen=True)
class Settings:
    layers: Sequence[Layer]
    options: Options
    source: TargetSource
    gpu_profile: GpuProfile
    out: Path
    redactor: Redactor

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "Settings":
        options = Options.of(layers)
        _refuse_misplaced(options)
        redactor = Redactor(_marker_key())
        values = reduce(merged, [_values_of(layer, redactor) for layer in layers])
        redactor.learn(objects := objects_in(options.apply))
        source = TargetSource(
            name=options.target,
            checkout=options.checkout,
            binaries=options.binaries,
            chart=options.chart,
            version=options.version,
            dra_checkout=options.dra_checkout,
            upgrade_from=options.upgrade_from,
            images=dict(options.image),
            mirrors=dict(options.mirror),
            defects=list(options.defect),
            values=values,
            is_installed=options.provider == EXISTING,
            objects=objects,
            upgrade_from_binaries=options.upgrade_from_binaries,
        )
        Deadlines.parse(options.deadline)  # refuses mistakes before anything is fetched
        return cls(layers, options, source, GpuProfile.load(options.gpu_profile), Path(options.out).resolve(), redactor)

    def command_for(self, selector: str) -> str:
        return self.command_line(["run", selector, *as_flags(self.options), *["--fast"] * self.options.fast])

    def command_line(self, arguments: Sequence[str]) -> str:
        """Only assignments hold the user's values. Elsewhere, a value that is an ordinary word must not be masked."""
        masked = [
            (self.redactor if before in _ASSIGNING or argument.partition("=")[0] in _ASSIGNING else Redactor()).text(
                argument
            )
            for before, argument in pairwise(["", *arguments])
        ]
        return shlex.join(["gpu-conformance", *masked])

    @contextmanager
    def masking_errors(self) -> Iterator[None]:
        """Helm and the API repeat values in their complaints."""
        try:
            yield
        except (UsageError, Inconclusive) as error:
            error.args = (self.redactor.text(str(error)),)
            raise


def _values_of(layer: Layer, redactor: Redactor) -> dict[str, Any]:
    """Those that a later option replaces are learnt too, since they show in the command line."""
    assignments, texts = layer.get("set", []), layer.get("set-string", [])
    values = user_values(layer.get("values", []), assignments, texts)
    for given in (values, *map(assigned_text, [*assignments, *texts])):
        redactor.learn_values(given)
    return values


def _marker_key() -> bytes:
    """It never leaves this machine, and makes the markers of all its runs comparable."""

    def generate(folder: Path) -> None:
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(secrets.token_bytes(32))

    return (cached("marker-key", [str(os.geteuid())], generate) / "key").read_bytes()


def _refuse_misplaced(options: Options) -> None:
    if options.provider not in (SIMULATED, EXISTING) and options.nodes > MAX_NODES:
        raise UsageError(f"--nodes {options.nodes} is too many; give 1 to {MAX_NODES}, or add --provider simulated")
    if options.provider == SIMULATED and options.gpu_backend == "nvml-mock":
        raise UsageError("nothing calls NVML on a simulated cluster; leave out --gpu-backend")
    if options.provider != EXISTING:
        for name in (name for name, value in options.given_of(EXISTING_OPTIONS).items() if value):
            raise UsageError(f"--{name} is for a cluster that is there already; add --provider existing")
        return
    for name, value in options.given_of((*TARGET_OPTIONS, *CLUSTER_OPTIONS)).items():
        if value and name not in ("provider", "deadline", "real-time"):
            raise UsageError(f"--provider existing judges what is installed; leave out --{name}")
    if options.fast:
        raise UsageError("--provider existing judges what is installed; leave out --fast")
    if options.workers != 1:
        raise UsageError("--provider existing has one cluster; leave out -n")
