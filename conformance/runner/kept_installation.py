"""The installation on the kept cluster, for a command that acts on it outside a run."""

from conformance.config.options import Options
from conformance.config.settings import Settings
from conformance.redaction import Redactor
from conformance.runner.kept import Kept, reserve
from conformance.runner.own_environment import provider_for
from conformance.runner.recorded_cluster import RecordedCluster
from conformance.targets.installed.installation import Installation
from conformance.targets.target import Target
from conformance.timeline.deadlines import Deadlines


def kept_installation() -> Installation:
    reserve()
    kept = Kept.running()
    options = Options.of(kept.layers)

    def fetch_target() -> Target:
        """Only Helm commands need it, and its files may have gone since."""
        return Settings.of(kept.layers).source.fetch(provider_for(options, kept.handle).architecture)

    operator = RecordedCluster.resumed(kept, Redactor()).view(Deadlines.parse(options.deadline, kept.shape.real_time))
    operator.fetch_target = fetch_target
    return operator
