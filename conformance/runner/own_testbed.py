"""A worker's cluster and installation, used for the next scenario only if they are back at their baseline."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import allure

from conformance.config.options import CLUSTER_OPTIONS, TARGET_OPTIONS
from conformance.errors import Inconclusive, Violation
from conformance.faults.undo import recover
from conformance.kube.api import POD
from conformance.programs.cache import announce
from conformance.runner.cases import Case
from conformance.runner.consent import Consent
from conformance.runner.evidence import Evidence
from conformance.runner.kept import Baseline, Kept
from conformance.runner.own_environment import Prepared
from conformance.runner.recorded_cluster import UNSAVED, Site
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.swap import swap_operator
from conformance.targets.nvidia.nodes import nodes_report
from conformance.targets.nvidia.upgrades import upgrades_are_done
from conformance.targets.setups import Setup
from conformance.targets.target import OPERATOR
from conformance.timeline.checks import Check, Finding

_ATTEMPTS_PER_SETUP = 2
_HEALING_ROUNDS = 6


class Rig:
    def __init__(self, prepared: Prepared, say: Callable[[str], None] = announce) -> None:
        self._consent = Consent(say, prepared.terminal)
        self._prepared, self._deadlines = prepared, prepared.deadlines
        self._site: Site | None = None
        self._to_resume = prepared.reused
        self._is_kept = False
        self._is_spent = False
        self._failed_installs: Counter[Setup] = Counter()

    @contextmanager
    def installation(self, case: Case, evidence: Evidence) -> Iterator[Installation]:
        setup = self._prepared.resolved(case.setup)
        if self._failed_installs[setup] >= _ATTEMPTS_PER_SETUP and not case.judges_install:
            raise Inconclusive("Not attempted: the target did not get ready for earlier scenarios; see install-ready.")
        if (misfit := self._misfit(case, setup)) and self._prepared.reused:
            self._consent.require_for_replacing(misfit)
        site = self._replace(setup) if misfit or self._site is None else self._site
        self._is_spent = not case.shares
        operator = evidence.operator = self._view(site, evidence.timeline_file)
        operator.timeline.before_failing = evidence.collect
        operator.timeline.keeps_faults = self._prepared.keeps_failure
        with closing(operator.timeline), site.witnessed(operator.timeline):
            if case.judges_install:
                operator.install()
            elif misfit:
                self._install(site, operator)
            site.end_lap(operator.timeline)
            yield operator
            self._is_spent |= operator.timeline.has_failed and setup.variant == "pristine"
            if case.judges_install and not operator.timeline.has_failed:
                self._remember_baseline(site, operator)

    def bring_up(self, setup: Setup) -> None:
        site = self._replace(self._prepared.resolved(setup))
        operator = self._view(site)
        with closing(operator.timeline):
            self._install(site, operator)

    def keep(self) -> None:
        """Let the present cluster outlive the run."""
        if site := self._site:
            target, settings = self._prepared.target, self._prepared.settings
            lasting = {option.name for option in (*TARGET_OPTIONS, *CLUSTER_OPTIONS)}
            layers = [{name: layer[name] for name in lasting & layer.keys()} for layer in settings.layers]
            software = target.surroundings, target.operator_image
            kept = Kept(
                site.cluster.keep(), site.cluster.shape, site.setup, [*filter(None, layers)], *software, site.baseline
            )
            kept.save(site.cluster.kubeconfig)
            self._is_kept = True

    def stop(self) -> None:
        site, self._site = self._site, None
        if site:
            site.recorder.stop()
            if not self._is_kept:
                site.cluster.stop()

    def _view(self, site: Site, timeline_file: Path = UNSAVED) -> Installation:
        return site.view(self._deadlines, timeline_file, self._prepared.target)

    def _replace(self, setup: Setup) -> Site:
        self._is_kept, self._to_resume = False, None
        self.stop()
        prepared = self._prepared
        with allure.step("Start a cluster"):
            cluster = prepared.provider.start(prepared.shape(setup), prepared.target.all_images)
            try:
                self._site = Site.watching(setup, cluster, prepared.settings.redactor)
            except BaseException:
                cluster.stop()
                raise
        if prepared.reused:
            self.keep()
        return self._site

    def _install(self, site: Site, operator: Installation) -> None:
        awaited = operator.is_working if site.setup.gets_ready else operator.driver.has_status
        try:
            operator.install()
            operator.timeline.given(awaited, self._deadlines.install, unless=operator.operator_crash_loops)
        except (Violation, Inconclusive) as error:
            self._failed_installs[site.setup] += 1
            raise Inconclusive(f"The target did not get ready.\n{error}") from error
        self._remember_baseline(site, operator)

    def _remember_baseline(self, site: Site, operator: Installation) -> None:
        with suppress(Inconclusive):
            state = operator.timeline.state
            if site.setup.gets_ready and all(each.is_ready.look(state).holds for each in operator.resources):
                site.baseline = Baseline(operator.wishes(state), operator.templates(state))
        if self._is_kept:
            self.keep()

    def _misfit(self, case: Case, setup: Setup) -> str:
        """Why the present installation cannot serve that case. Otherwise it is at its baseline now."""
        prepared, kept = self._prepared, self._to_resume
        if kept and not self._site:
            self._site, self._is_kept = Site.resumed(kept, prepared.settings.redactor), True
        if (site := self._site) is None:
            return "there is none"
        if case.judges_install:
            return f"{case.id} judges a new installation"
        if site.setup != setup or (kept and kept.shape != prepared.shape(setup)):
            return f"{case.id} needs another setup, or other nodes or GPUs"
        if kept and kept.surroundings != prepared.target.surroundings:
            return "the chart, the values or an operand's image changed"
        if self._is_spent:
            return "the last scenario left it changed"
        if not site.baseline:
            return "its installation was never seen to work"
        try:
            with allure.step("Check that the installation is back at its baseline"):
                operator = self._view(site)
                with closing(operator.timeline):
                    return self._return_to_baseline(site, site.baseline, operator)
        except Inconclusive as error:
            return f"it cannot be checked ({prepared.settings.redactor.text(str(error))})"

    def _return_to_baseline(self, site: Site, baseline: Baseline, operator: Installation) -> str:
        """Return what stands in the way, if anything."""
        kept, target = self._to_resume, self._prepared.target
        for title in recover(site.cluster):
            if kept:
                self._consent.say(f"undoing a fault that was left in force: {title}")
        site.recorder.catch_up()
        if operator.wishes(operator.timeline.state) != baseline.wishes:
            return "a resource's spec or a Secret of the target was edited"
        healthy = operator.is_working & upgrades_are_done(site.cluster)
        healthy &= nodes_report(site.cluster, "", loaded=True, gpus=site.setup.gpus)
        if kept and kept.operator_image != target.operator_image:
            old, new = (image.removeprefix("sha256:")[:12] for image in (kept.operator_image, target.operator_image))
            self._consent.say(f"swapping the kept cluster's operator image {old} for {new}")
            site.baseline = None  # the new operator may render otherwise
            self.keep()
            swap_operator(operator, target.images[OPERATOR])
        else:
            healthy &= Check(
                "", lambda state: Finding(operator.templates(state) == baseline.templates, "a DaemonSet was edited")
            )
        if not (operator.timeline.reaches(healthy, self._deadlines.rollout) if kept else _heals(operator, healthy)):
            seen = self._prepared.settings.redactor.text(healthy.look(operator.timeline.state).seen)
            return f"it does not return to a working state ({seen})"
        self._to_resume = None
        self._remember_baseline(site, operator)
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
