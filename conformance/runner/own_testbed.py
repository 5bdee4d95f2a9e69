"""A worker's cluster and installation, used for the next scenario only if they are back at their baseline."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import allure

from conformance.clusters.cluster import Cluster, ClusterShape
from conformance.clusters.simulated.provider import SimulatedCluster
from conformance.config.options import CLUSTER_OPTIONS, TARGET_OPTIONS
from conformance.errors import Inconclusive, Violation
from conformance.faults.undo import recover
from conformance.images.oci import Image
from conformance.kube.api import POD
from conformance.programs.cache import announce
from conformance.runner.cases import Case
from conformance.runner.consent import Consent
from conformance.runner.evidence import Evidence
from conformance.runner.kept import Baseline, Kept
from conformance.runner.own_environment import OwnEnvironment
from conformance.runner.recorded_cluster import UNSAVED, RecordedCluster
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.swap import swap_operator
from conformance.targets.nvidia.nodes import nodes_have_their_gpus
from conformance.targets.nvidia.upgrades import upgrades_are_done
from conformance.targets.setups import Setup
from conformance.targets.target import OPERATOR
from conformance.timeline.checks import Check, Finding

_ATTEMPTS_PER_SETUP = 2
_HEALING_ROUNDS = 6


class OwnTestbed:
    def __init__(self, environment: OwnEnvironment, say: Callable[[str], None] = announce) -> None:
        self._consent = Consent(say, environment.terminal)
        self._environment, self._deadlines = environment, environment.deadlines
        self._recorded: RecordedCluster | None = None
        self._to_resume = environment.reused
        self._is_kept = False
        self._is_spent = False
        self._failed_installs: Counter[Setup] = Counter()

    @contextmanager
    def installation(self, case: Case, evidence: Evidence) -> Iterator[Installation]:
        setup = self._environment.resolved(case.setup)
        if self._failed_installs[setup] >= _ATTEMPTS_PER_SETUP and not case.judges_install:
            raise Inconclusive("Not attempted: the target did not get ready for earlier scenarios; see install-ready.")
        if (misfit := self._misfit(case, setup)) and self._environment.reused:
            self._consent.require_for_replacing(misfit)
        recorded = self._replace(setup) if misfit or self._recorded is None else self._recorded
        self._is_spent = not case.shares
        operator = evidence.operator = self._view(recorded, evidence.timeline_file)
        operator.timeline.before_failing = evidence.collect
        operator.install_afresh = self._on_another_cluster
        operator.timeline.keeps_faults = self._environment.keeps_failure
        with closing(operator.timeline), recorded.completing(operator.timeline):
            if case.judges_install:
                operator.install()
            elif misfit:
                self._install(recorded, operator)
            recorded.end_lap(operator.timeline)
            yield operator
            self._is_spent |= operator.timeline.has_failed and setup.variant == "pristine"
            if case.judges_install and not operator.timeline.has_failed:
                self._remember_baseline(recorded, operator)

    @contextmanager
    def brought_up(self, setup: Setup) -> Iterator[Installation]:
        recorded = self._replace(self._environment.resolved(setup))
        operator = self._view(recorded)
        with closing(operator.timeline):
            self._install(recorded, operator)
            yield operator

    def keep(self) -> None:
        """Let the present cluster outlive the run."""
        if recorded := self._recorded:
            target, settings = self._environment.target, self._environment.settings
            lasting = {option.name for option in (*TARGET_OPTIONS, *CLUSTER_OPTIONS)}
            layers = [{name: layer[name] for name in lasting & layer.keys()} for layer in settings.layers]
            software = target.fingerprint_without_operator, target.operator_image
            kept = Kept(
                recorded.cluster.keep(),
                recorded.cluster.shape,
                recorded.setup,
                [*filter(None, layers)],
                *software,
                recorded.baseline,
            )
            kept.save(recorded.cluster.kubeconfig)
            self._is_kept = True

    def stop(self) -> None:
        recorded, self._recorded = self._recorded, None
        if recorded:
            recorded.recorder.stop()
            if not self._is_kept:
                recorded.cluster.stop()

    @contextmanager
    def _on_another_cluster(self, setup: Setup) -> Iterator[Installation]:
        other = OwnTestbed(replace(self._environment, reused=None, keeps_failure=False))
        try:
            with other.brought_up(setup) as operator:
                yield operator
        finally:
            other.stop()

    def _view(self, recorded: RecordedCluster, timeline_file: Path = UNSAVED) -> Installation:
        return recorded.view(self._deadlines, timeline_file, self._environment.target)

    def _replace(self, setup: Setup) -> RecordedCluster:
        self._is_kept, self._to_resume = False, None
        environment = self._environment
        shape, images = environment.shape(setup), environment.target.all_images
        with allure.step("Start a cluster"):
            was_reset = self._reset(shape, images)
            cluster = was_reset or environment.provider.start(shape, images)
            try:
                is_shared = len(environment.selected or ()) > 1 and not (
                    environment.reused or environment.keeps_failure
                )
                if isinstance(cluster, SimulatedCluster) and is_shared and not was_reset:
                    cluster.allow_resets()
                self._recorded = RecordedCluster.watching(setup, cluster, environment.settings.redactor)
            except BaseException:
                cluster.stop()
                raise
        if environment.reused:
            self.keep()
        return self._recorded

    def _reset(self, shape: ClusterShape, images: Sequence[Image]) -> Cluster | None:
        """The present cluster as good as new, or else stop it."""
        recorded = self._recorded
        if recorded and isinstance(recorded.cluster, SimulatedCluster):
            recorded.recorder.stop()
            if recorded.cluster.reset(shape, images):
                self._recorded = None
                return recorded.cluster
        self.stop()
        return None

    def _install(self, recorded: RecordedCluster, operator: Installation) -> None:
        awaited = operator.is_working if recorded.setup.gets_ready else operator.driver.has_status
        try:
            operator.install()
            operator.timeline.given(awaited, self._deadlines.install, unless=operator.operator_crash_loops)
        except (Violation, Inconclusive) as error:
            self._failed_installs[recorded.setup] += 1
            raise Inconclusive(f"The target did not get ready.\n{error}") from error
        self._remember_baseline(recorded, operator)

    def _remember_baseline(self, recorded: RecordedCluster, operator: Installation) -> None:
        with suppress(Inconclusive):
            state = operator.timeline.state
            if recorded.setup.gets_ready and all(
                resource.is_ready.look(state).holds for resource in operator.resources
            ):
                recorded.baseline = Baseline(operator.inputs(state), operator.templates(state))
        if self._is_kept:
            self.keep()

    def _misfit(self, case: Case, setup: Setup) -> str:
        """Why the present installation cannot serve that case. Otherwise it is at its baseline now."""
        environment, kept = self._environment, self._to_resume
        if kept and not self._recorded:
            self._recorded, self._is_kept = RecordedCluster.resumed(kept, environment.settings.redactor), True
        if (recorded := self._recorded) is None:
            return "there is none"
        if case.judges_install:
            return f"{case.id} judges a new installation"
        if recorded.setup != setup or (kept and kept.shape != environment.shape(setup)):
            return f"{case.id} needs another setup, or other nodes or GPUs"
        if kept and kept.fingerprint_without_operator != environment.target.fingerprint_without_operator:
            return "the chart, the values or an operand's image changed"
        if self._is_spent:
            return "the last scenario left it changed"
        if not recorded.baseline:
            return "its installation was never seen to work"
        try:
            with allure.step("Check that the installation is back at its baseline"):
                operator = self._view(recorded)
                with closing(operator.timeline):
                    return self._return_to_baseline(recorded, recorded.baseline, operator)
        except Inconclusive as error:
            return f"it cannot be checked ({environment.settings.redactor.text(str(error))})"

    def _return_to_baseline(self, recorded: RecordedCluster, baseline: Baseline, operator: Installation) -> str:
        """Return what stands in the way, if anything."""
        kept, target = self._to_resume, self._environment.target
        for title in recover(recorded.cluster):
            if kept:
                self._consent.say(f"undoing a fault that was left in force: {title}")
        recorded.recorder.catch_up()
        if operator.inputs(operator.timeline.state) != baseline.inputs:
            return "a resource's spec or a Secret of the target was edited"
        healthy = operator.is_working & upgrades_are_done(recorded.cluster)
        healthy &= nodes_have_their_gpus(recorded.cluster)
        if kept and kept.operator_image != target.operator_image:
            old, new = (image.removeprefix("sha256:")[:12] for image in (kept.operator_image, target.operator_image))
            self._consent.say(f"swapping the kept cluster's operator image {old} for {new}")
            recorded.baseline = None  # the new operator may render otherwise
            self.keep()
            swap_operator(operator, target.images[OPERATOR])
        else:
            healthy &= Check(
                "", lambda state: Finding(operator.templates(state) == baseline.templates, "a DaemonSet was edited")
            )
        if not (operator.timeline.reaches(healthy, self._deadlines.rollout) if kept else _heals(operator, healthy)):
            seen = self._environment.settings.redactor.text(healthy.look(operator.timeline.state).seen)
            return f"it does not return to a working state ({seen})"
        self._to_resume = None
        self._remember_baseline(recorded, operator)
        return ""


def _heals(operator: Installation, healthy: Check) -> bool:
    """Wait for as long as pods keep changing, but not for a crash loop."""
    timeline = operator.timeline
    for _ in range(_HEALING_ROUNDS):
        pods = timeline.state.all(POD)
        if timeline.reaches(healthy, timeline.deadlines.reuse):
            return True
        if timeline.state.all(POD) == pods:
            break
    return False
