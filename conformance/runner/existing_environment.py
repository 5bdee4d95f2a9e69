"""A run on a cluster that is somebody's."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from conformance.clusters.capabilities import Capability, require
from conformance.clusters.cluster import ClusterShape
from conformance.clusters.existing import RECORDS_NAMESPACE, Access, ExistingCluster, Expectations
from conformance.clusters.lock import locked
from conformance.config.options import Options
from conformance.config.settings import Settings
from conformance.errors import UsageError
from conformance.faults.undo import records_in
from conformance.kube.api import ApiError
from conformance.programs.cache import announce
from conformance.runner.cases import Case
from conformance.runner.environment import Environment, Facts
from conformance.targets.setups import Setup
from conformance.targets.sources.discovery import Found, discover

WORKLOADS = "workloads"
_HARMLESS = {"health", WORKLOADS}


@dataclass(frozen=True, kw_only=True)
class ExistingEnvironment(Environment):
    access: Access
    found: Found
    kubernetes: str
    expected: Expectations = field(default_factory=Expectations)

    @property
    def real_time(self) -> bool:
        return True

    def cluster(self) -> ExistingCluster:
        shape = ClusterShape(self.settings.gpu_profile, 0, len(self.found.gpu_nodes), real_time=True)
        cluster = ExistingCluster(self.access, self.found.namespace, self.found.gpu_nodes, shape)
        cluster.expected = self.expected
        return cluster

    def resolved(self, setup: Setup) -> Setup:
        return self.found.setup

    @property
    def capabilities(self) -> frozenset[Capability]:
        return self.access.capabilities

    def require_applicable(self, case: Case) -> None:
        require(case.capabilities, self.capabilities)

    def details(self) -> tuple[Facts, Facts]:
        facts = self.found.facts
        target = {"revision": facts["chart"]["revision"], "namespace": self.found.namespace, "mocked": facts["mocked"]}
        cluster = {"provider": "existing", "context": self.access.context, "kubernetes": self.kubernetes}
        return target, cluster | {"nodes": len(self.found.gpu_nodes), "real_time": True}

    def provenance(self) -> Facts:
        return self.found.facts | {"inventory": {"kubernetes": self.kubernetes, **self.found.facts["inventory"]}}


def access_of(options: Options) -> Access:
    if not options.context:
        raise UsageError("--provider existing needs --context NAME; `kubectl config get-contexts` lists them")
    return Access(
        options.context,
        is_disruptive=options.allow_disruptive,
        nodes=tuple(name.strip() for names in options.node for name in names.split(",")),
        is_cluster_wide=options.allow_cluster_wide,
        is_dry_run=options.dry_run,
        runs_workloads=WORKLOADS in profiles_in(options),
        workload_image=options.workload_image,
        workload_command=_workload_command(options),
    )


def profiles_in(options: Options) -> set[str]:
    return set(map(str.strip, options.profile.split(",")))


def _workload_command(options: Options) -> tuple[str, ...]:
    if options.workload_command and not options.workload_image:
        raise UsageError("--workload-command needs the image that has it; add --workload-image")
    try:
        return tuple(shlex.split(options.workload_command))
    except ValueError as error:
        raise UsageError(f"--workload-command cannot be split into words ({error}); check its quotes") from error


def _expectations(options: Options) -> Expectations:
    gpus, nodes = options.expect_gpus or 0, options.expect_nodes or 0
    if 0 < gpus < nodes:
        raise UsageError(f"--expect-gpus {gpus} is too few for {nodes} GPU nodes; give the total of the whole cluster")
    return Expectations(gpus, nodes)


@contextmanager
def adopt(settings: Settings) -> Iterator[ExistingEnvironment]:
    access, expected = access_of(settings.options), _expectations(settings.options)
    if (access.is_disruptive or access.is_dry_run) and not access.nodes and profiles_in(settings.options) - _HARMLESS:
        raise UsageError("faults need the nodes that may be disturbed; add --node NAME")
    api = access.api()
    with refusals_explained():
        found = discover(api, settings.options.namespace)
        kubernetes = json.loads(api.text("/version"))["gitVersion"].removeprefix("v")
    for node in set(access.nodes) - set(found.gpu_nodes):
        raise UsageError(f"--node {node!r} is no GPU node; use one of {', '.join(found.gpu_nodes[:10]) or 'them'}")
    settings.redactor.learn(found.facts["values"])
    if access.is_disruptive or access.is_dry_run or "deployment" in settings.options.profile:
        expected = replace(expected, drained=frozenset(access.nodes) & found.cordoned)
    for node, reason in found.left_out.items():
        announce(f"{node} is not judged, because {reason}")
    if access.is_dry_run:
        announce(f"a real run also keeps a Lease, and a Secret for each undo, in the namespace {RECORDS_NAMESPACE}")
    with refusals_explained(), locked(api) if access.may_write else nullcontext():
        if access.may_write and records_in(api, RECORDS_NAMESPACE):
            raise UsageError("an earlier run left faults in force; run `gpu-conformance recover` with this --context")
        named = replace(settings, source=replace(settings.source, name=found.name))
        yield ExistingEnvironment(settings=named, access=access, found=found, kubernetes=kubernetes, expected=expected)


@contextmanager
def refusals_explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status == 401:  # the client has added the remedy that fits the credentials
            raise UsageError(str(error)) from error
        if error.status != 403:
            raise
        raise UsageError(f"{error}; add --namespace, and use the rights that `gpu-conformance rbac` prints") from error
