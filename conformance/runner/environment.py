"""Where a run takes place, and on what: clusters of its own with a fetched target, or an existing cluster."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

from conformance.clusters.capabilities import Capability
from conformance.config.options import OPTIONS
from conformance.config.settings import Settings
from conformance.redaction import Redactor
from conformance.reporting.merging import VALUES_DIGEST
from conformance.reporting.results import Result
from conformance.reporting.run_folder import RunFolder
from conformance.runner.cases import Case
from conformance.targets.setups import Setup
from conformance.timeline.deadlines import Deadlines

Facts = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Environment(ABC):
    """All that a worker needs. It fetches nothing itself, so every worker judges the same software."""

    settings: Settings
    keeps_failure: bool = False
    selected: Sequence[Case] | None = None  # by default, whatever pytest collects
    shuffle: str = ""  # a seed

    @property
    @abstractmethod
    def real_time(self) -> bool: ...

    @property
    def provider_name(self) -> str:
        return self.settings.options.provider

    @property
    def deadlines(self) -> Deadlines:
        return Deadlines.parse(self.settings.options.deadline, self.real_time)

    @property
    def installed(self) -> Setup | None:
        """What is there already, so that its scenarios run first."""
        return None

    @property
    @abstractmethod
    def capabilities(self) -> frozenset[Capability]:
        """Those of its clusters."""

    def expect(self, cases: Sequence[Case]) -> None:
        """Enter the cases that are about to run."""
        RunFolder(self.settings.out).expect(pending_results(cases, self.settings))

    @abstractmethod
    def resolved(self, setup: Setup) -> Setup: ...

    @abstractmethod
    def require_applicable(self, case: Case) -> None:
        """Raises NotApplicable or MissingCapability."""

    @abstractmethod
    def details(self) -> tuple[Facts, Facts]:
        """For the `target` and `environment` of results.json."""

    @abstractmethod
    def provenance(self) -> Facts:
        """For a bundle: what was real and what mocked, the chart, the images, the values and the inventory."""

    def masked_values(self) -> Facts:
        """The user's chart values, or on an existing cluster the spec of each resource."""
        values, mask = self.provenance()["values"], self.settings.redactor.values
        return (
            {name: mask(spec) for name, spec in values.items()} if self.settings.source.is_installed else mask(values)
        )


def describe_run(settings: Settings, environment: Environment | None) -> tuple[Facts, Facts]:
    """The `target` and `environment` of results.json, as far as the preparation got."""
    target, conditions = environment.details() if environment else ({}, {})
    target = {"name": settings.source.name, "self_check": settings.source.is_self_check, **target}
    conditions = {"suite_version": version("gpu-conformance"), "cores": os.cpu_count(), **conditions}
    conditions |= {"rounds": settings.options.repeat} if settings.options.repeat else {}
    conditions |= {"fast": True} if settings.options.fast else {}
    if environment is None:
        return target, conditions
    usual = asdict(Deadlines.parse([], environment.real_time))
    conditions["deadlines"] = {
        name: limit for name, limit in asdict(environment.deadlines).items() if limit != usual[name]
    }
    if expected := settings.options.given_of((OPTIONS["expect-gpus"], OPTIONS["expect-nodes"])):
        conditions["expected"] = expected
    if settings.source.is_installed:
        target["running_images"] = environment.provenance()["images"]
    # These facts hold no value of the user's, but an address may have a password.
    target = Redactor().data(target) | {"values": environment.masked_values()}
    if settings.options.shard:
        target[VALUES_DIGEST] = _slow_digest(environment.provenance()["values"])
    return target, conditions


def _slow_digest(values: Facts) -> str:
    """Markers differ from machine to machine, so shards compare this. scrypt makes guessing a password costly."""
    content = json.dumps(values, sort_keys=True, default=str).encode()
    return "scrypt:" + hashlib.scrypt(content, salt=b"gpu-conformance", n=2**15, r=8, p=3, maxmem=2**26, dklen=16).hex()


def pending_results(cases: Sequence[Case], settings: Settings) -> list[Result]:
    """What the report says of each case until a worker has something better."""
    source = settings.source
    return [
        Result(
            id=case.id,
            level=case.level,
            verdict="inconclusive",
            message="Did not run: the run ended first.",
            claim=case.claim,
            upstream=case.upstream,
            self_check=source.is_self_check or bool(case.judges and not source.has_real(case.judges)),
            command=settings.command_for(case.selector),
        )
        for case in cases
    ]
