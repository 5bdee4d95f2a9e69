"""A run on clusters of its own. The target is fetched and checked once, before any of them starts."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.clusters.capabilities import FIRST_WITH_DRA, OF_SIMULATION, Capability, of_own_cluster, require
from conformance.clusters.cluster import MAX_NODES, ClusterShape, Provider, minor_version
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.prerequisites import check_machine
from conformance.clusters.providers import Handle, choose_provider
from conformance.clusters.time_compression import policy_api
from conformance.config.options import EXISTING, SIMULATED, Options
from conformance.config.settings import Settings
from conformance.errors import Inconclusive, MissingCapability, NotApplicable, UsageError
from conformance.images.nvml_mock import MOST_GPUS, PINNED_IMAGE, nvml_mock_library
from conformance.images.oci import digest_of
from conformance.programs.cache import announce
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import Case
from conformance.runner.environment import Environment, Facts, describe_run
from conformance.runner.kept import Kept
from conformance.targets.installed.helm import check_chart
from conformance.targets.setups import CLUSTER_POLICY, DRA, GPU_CLUSTER, NVIDIA_DRIVER, VALIDATOR, Setup
from conformance.targets.site_values import following_site, what_is_not_mocked
from conformance.targets.target import DRA_DRIVER, OPERATOR, Target
from conformance.targets.values import overridden
from conformance.timeline.deadlines import Deadlines


@dataclass(frozen=True, kw_only=True)
class OwnEnvironment(Environment):
    provider: Provider
    target: Target
    reused: Kept | None = None
    nvml_mock: str = ""
    simulated_provider: Provider | None = None  # beside one with real kubelets
    terminal: str = ""  # the device at which the user can be asked

    @property
    def real_time(self) -> bool:
        return self.settings.options.real_time or not policy_api(self.provider.kubernetes)

    @property
    def installed(self) -> Setup | None:
        return self.reused.setup if self.reused else None

    def require_applicable(self, case: Case) -> None:
        if case.existing:
            raise NotApplicable("This judges an installation as it stands; add --provider existing.")
        if reason := self.missing_features(case.setup) or self.missing_fields(case):
            raise NotApplicable(reason)
        options = self.settings.options
        is_asked_for = options.profile or options.scenarios or self.selected is None
        if (case.setup.nodes or 0) > MAX_NODES and not (self.is_simulated and is_asked_for):
            raise NotApplicable("This needs many nodes; name it or its profile, and add --provider simulated.")
        self.require_runnable(case.setup, case.needs)
        require(case.capabilities, self.capabilities)

    @property
    def provider_name(self) -> str:
        return self.provider.name

    @property
    def simulation(self) -> "OwnEnvironment | None":
        """With `--fast`, the same run on simulated clusters."""
        return replace(self, provider=self.simulated_provider, nvml_mock="") if self.simulated_provider else None

    @property
    def is_simulated(self) -> bool:
        return self.provider.name == SIMULATED

    @property
    def capabilities(self) -> frozenset[Capability]:
        if self.is_simulated:
            return OF_SIMULATION
        return of_own_cluster(bool(self.nvml_mock), minor_version(self.provider.kubernetes) >= FIRST_WITH_DRA)

    def expect(self, cases: Sequence[Case]) -> None:
        super().expect(cases)
        if self.selected is None:  # under plain pytest they are known only now
            self.announce_overrides(case.setup for case in cases)
            RunFolder(self.settings.out).describe(describe_run(self.settings, replace(self, selected=cases))[0])

    def require_runnable(self, setup: Setup, program: str = "") -> None:
        setup = self.resolved(setup)
        require([*[Capability.DRA_API] * setup.uses_dra, *setup.needs], self.capabilities)
        if self.nvml_mock and any((pool.gpus or 0) > MOST_GPUS for pool in setup.pools):
            raise MissingCapability(f"nvml-mock has at most {MOST_GPUS} GPUs on a node; leave out --gpu-backend.")
        if reason := self._missing_program(setup, program):
            raise MissingCapability(reason)
        if reason := what_is_not_mocked(self.target, setup):
            raise Inconclusive(reason)

    def overridden_values(self, setups: Iterable[Setup]) -> list[str]:
        """The paths at which any of them replaces a value of the user's."""
        installed = [setup for setup in set(map(self.resolved, setups)) if not self.missing_features(setup)]
        values = self.settings.source.values
        return sorted({path for setup in installed for path in overridden(values, self.target.values_for(setup))})

    def announce_overrides(self, setups: Iterable[Setup]) -> None:
        for path in self.overridden_values(setups):
            announce(f"the suite overrides your value of {path!r}")

    def details(self) -> tuple[Facts, Facts]:
        settings, provider = self.settings, self.provider
        target = self.target.details | {"stand_ins": settings.source.stand_ins}
        gpus = {
            "gpus": f"mock ({settings.gpu_profile.source.stem})",
            "gpu_profile_digest": digest_of(json.dumps(settings.gpu_profile.content, default=str).encode()),
            "gpu_backend": settings.options.gpu_backend or "own",
            **({"nvml_mock_digest": digest_of(Path(self.nvml_mock))} if self.nvml_mock else {}),
        }
        cluster = {"provider": provider.name, "kubernetes": provider.kubernetes, "real_time": self.real_time}
        machines = {"nodes": settings.options.nodes, "architecture": provider.architecture.oci, **provider.details}
        overridden_values = self.overridden_values(case.setup for case in self.selected or ())
        return target | {"overridden_values": overridden_values}, {**gpus, **cluster, **machines}

    def provenance(self) -> Facts:
        source, target, profile = self.settings.source, self.target, self.settings.gpu_profile
        ours = [*source.stand_ins, *([OPERATOR] if source.is_self_check else [])]
        gpus = f"{profile.gpu_count} of the mock {profile.source.stem} per node, unless a scenario asks otherwise"
        return {
            "real": ["Kubernetes", *(role for role in target.images if role not in ours)],
            "mocked": ["GPUs", "kernel module", "Node Feature Discovery", *ours],
            "chart": {"revision": target.details.get("revision", ""), "digest": target.chart_digest},
            "images": {role: image.id for role, image in target.images.items()},
            "executables": target.details.get("executables", {}),
            "values": source.values,
            "inventory": {
                "kubernetes": self.provider.kubernetes,
                "gpu_nodes": self.settings.options.nodes,
                "gpus": gpus,
            },
        }

    def resolved(self, setup: Setup) -> Setup:
        setup = replace(
            setup.on(self.target.is_dra_chart),
            gpus=setup.gpus or self._gpu_profile(setup).gpu_count,
            nodes=setup.nodes or setup.pooled_nodes or self.settings.options.nodes,
        )
        return replace(following_site(self.target, setup), follows_site=False) if setup.follows_site else setup

    def _gpu_profile(self, setup: Setup) -> GpuProfile:
        return GpuProfile.load(setup.gpu_profile) if setup.gpu_profile else self.settings.gpu_profile

    def shape(self, setup: Setup) -> ClusterShape:
        return ClusterShape(
            self._gpu_profile(setup),
            setup.gpus or 1,
            setup.nodes or 1,
            self.real_time,
            has_optional_dra_apis=not setup.has_operator or setup.variant == "health-checks",
            nvml_mock=self.nvml_mock,
            spare_nodes=setup.spare_nodes,
            pools=setup.pools,
        )

    def missing_features(self, setup: Setup) -> str:
        setup, older = self.resolved(setup), self.target.older
        if missing := self.target.lacks(setup):
            return f"The target has no {missing}."
        if not setup.is_older:
            return ""
        if older is None:
            return "There is nothing to upgrade from; add --upgrade-from."
        return f"The older chart has no {missing}." if (missing := older.lacks(setup)) else ""

    def missing_fields(self, case: Case) -> str:
        kinds = [feature.kind.name for feature in self.resolved(case.setup).features if case.needs_schemas]
        if bare := [kind for kind in kinds if "properties" not in self.target.schemas[kind]]:
            return f"The target's CRD of {bare[0]} describes no fields."
        missing = [".".join(field) for field in case.fields if not self.target.knows(field)]
        return f"The target has no field {missing[0]}." if missing else ""

    def _missing_program(self, setup: Setup, program: str) -> str:
        if setup.own_values.get("vgpuManager") and self.settings.source.has_real(VALIDATOR):
            return "The mock vGPUs satisfy only the stand-in validator; leave out the real one."
        if program == VALIDATOR and not self.settings.source.has_real(program):
            return "The validator is a stand-in; add --image validator=REF, or put nvidia-validator in --binaries."
        if program and not self.settings.source.has_real(program):
            beside = "" if self.target.is_dra_chart else " with --dra-checkout"
            return f"The {program} is a stand-in; add --image dra-driver=REF, or put it in --binaries{beside}."
        return ""


def provider_for(options: Options, kept: Handle | None = None) -> Provider:
    name = kept["provider"] if kept else options.provider
    if name == EXISTING:
        raise UsageError("this command starts a cluster; leave out --provider existing")
    provider = choose_provider(name, options.node_image, options.kubernetes, dict(options.mirror), kept)
    provider.start_seconds = Deadlines.parse(options.deadline).start
    return provider


@contextmanager
def prepare(
    settings: Settings, reused: Kept | None = None, cases: Sequence[Case] | None = None
) -> Iterator[OwnEnvironment]:
    """Refuse what cannot work, and fill the cache, so that workers neither race nor look hung."""
    if settings.options.fast:
        provider, simulated = _providers_for_fast(settings.options)
    else:
        provider, simulated = provider_for(settings.options, reused.handle if reused else None), None
    if not reused:
        check_machine(provider.name, has_several_nodes=settings.options.workers * settings.options.nodes > 1)
    with settings.masking_errors():
        target = settings.source.fetch(provider.architecture)
        settings.redactor.publish(target.default_values)
        nvml_mock = _nvml_mock(settings, provider)
        for setup in (
            ()
            if reused and reused.fingerprint_without_operator == target.fingerprint_without_operator
            else _usual_setups(settings)
        ):
            if target.features.issuperset(setup.features) or setup is CLUSTER_POLICY:
                check_chart(target, setup)
    with provider.opened(), simulated.opened() if simulated else nullcontext():
        if not policy_api(provider.kubernetes):
            announce(f"Kubernetes {provider.kubernetes} cannot compress time, so this run uses real time")
        terminal = os.ttyname(0) if reused and sys.stdin and sys.stdin.isatty() else ""
        environment = OwnEnvironment(settings=settings, provider=provider, target=target, selected=cases)
        environment.announce_overrides(case.setup for case in cases or ())
        yield replace(environment, reused=reused, nvml_mock=nvml_mock, terminal=terminal, simulated_provider=simulated)


def _providers_for_fast(options: Options) -> tuple[Provider, Provider | None]:
    """The one that decides, and the simulated one if that is another."""
    try:
        provider = provider_for(options)
    except UsageError as problem:
        if options.provider != "auto" or options.node_image or options.kubernetes:
            raise
        announce(f"there are no real kubelets, so failures stay unconfirmed and some cases are skipped: {problem}")
        return choose_provider(SIMULATED), None
    try:
        simulated = choose_provider(SIMULATED)
        if simulated.architecture != provider.architecture or (
            minor_version(simulated.kubernetes) != minor_version(provider.kubernetes) and options.kubernetes
        ):
            raise UsageError(f"it has only Kubernetes {simulated.kubernetes} on {simulated.architecture.oci}")
    except UsageError as problem:
        announce(f"--fast has no simulated cluster, so every case runs on real kubelets: {problem}")
        return provider, None
    return provider, None if provider.name == SIMULATED else simulated


def _nvml_mock(settings: Settings, provider: Provider) -> str:
    options = settings.options
    if options.gpu_backend != "nvml-mock":
        if options.nvml_mock and not options.gpu_backend:
            raise UsageError("--nvml-mock has no effect alone; add --gpu-backend nvml-mock")
        return ""
    if settings.gpu_profile.gpu_count > MOST_GPUS:
        raise UsageError(f"nvml-mock has at most {MOST_GPUS} GPUs; lower system.num_devices in the GPU profile")
    return str(nvml_mock_library(options.nvml_mock or PINNED_IMAGE, dict(options.mirror), provider.architecture))


def _usual_setups(settings: Settings) -> list[Setup]:
    is_dra_chart = settings.source.main_role == DRA_DRIVER
    return [DRA.on(dra_chart=True)] if is_dra_chart else [CLUSTER_POLICY, NVIDIA_DRIVER, GPU_CLUSTER]
