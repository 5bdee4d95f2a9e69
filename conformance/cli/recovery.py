"""`recover`."""

from argparse import Namespace
from dataclasses import replace

from conformance.clusters.cluster import NAMESPACE, ClusterShape
from conformance.clusters.existing import ExistingCluster
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.lock import locked
from conformance.clusters.providers import attach
from conformance.config.flags import layer_of_flags
from conformance.config.options import Options
from conformance.faults.undo import recover
from conformance.reporting.results import printable
from conformance.runner.existing_environment import access_of, refusals_explained
from conformance.runner.kept import Kept, reserve


def recover_faults(parsed: Namespace) -> int:
    options = Options.of([layer_of_flags(parsed)])
    titles = _on_existing(options) if options.given else _on_kept()
    print(*(printable(f"Undone: {title}") for title in titles) if titles else ["No fault is in force."], sep="\n")
    return 0


def _on_kept() -> list[str]:
    reserve()
    kept = Kept.running()
    return recover(attach(kept.shape, kept.handle))


def _on_existing(options: Options) -> list[str]:
    """The records say all that is needed, so this works even if the target is too broken to be found."""
    access = replace(access_of(options), is_disruptive=True)
    cluster = ExistingCluster(access, NAMESPACE, [], ClusterShape(GpuProfile.load("a100"), 0))
    with refusals_explained(), locked(cluster.api):
        return recover(cluster)
