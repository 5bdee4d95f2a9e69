"""A finding counts once it has shown again: shrunk on a simulated cluster, and then on real kubelets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from conformance.clusters.capabilities import require
from conformance.errors import Inconclusive, MissingCapability, UsageError
from conformance.explorer.lab import Lab
from conformance.explorer.observer import Observer
from conformance.explorer.player import Patience
from conformance.explorer.replay import HASTY, ON_REAL_KUBELETS, PATIENT, Replay, replay
from conformance.explorer.shrinking import shrunk
from conformance.explorer.steps import Step
from conformance.explorer.trials import Finding, Stage
from conformance.faults.operations import Operation
from conformance.kube.api import Object
from conformance.oracles.effect import is_about_an_idle_field
from conformance.oracles.offences import Offence
from conformance.targets.site_values import suspects

_NEVER_READY = "The target did not get ready."


@dataclass(frozen=True)
class Verified:
    finding: Finding
    standing: Literal["confirmed", "unconfirmed", "refuted"]
    remark: str = ""
    snapshots: Sequence[Object] = ()  # after the install, and after each step


def failed_install(lab: Lab, stage: Stage, error: Exception) -> Finding | None:
    """Unless the cause may be ours or the user's."""
    first, _, seen = str(error).partition("\n")
    environment = lab.environment
    if (
        first != _NEVER_READY
        or not seen.startswith("Expected")
        or suspects(environment.target, environment.resolved(stage.setup))
    ):
        return None
    offence = Offence(
        "validity",
        f"install of {stage.setup_name}",
        "the chart installs, and gets ready",
        " ".join(seen.split()),
        "required",
    )
    return Finding(offence, stage)


def is_about_the_install(finding: Finding) -> bool:
    return finding.offence.subject.startswith("install of ")


def shrink(lab: Lab, finding: Finding) -> Verified | None:
    """None if it does not show again by itself."""
    wanted, steps = finding.offence, finding.steps

    def is_the_same(offence: Offence) -> bool:
        """An offence of a step with several fields gets the name of the one that is left."""
        is_renamed = wanted.oracle == "validity" and not wanted.inputs and not wanted.subject.startswith("panic")
        same_words = (offence.oracle, offence.expected) == (wanted.oracle, wanted.expected)
        return offence.level == wanted.level and (offence.name == wanted.name or (is_renamed and same_words))

    def play(trial: Sequence[Step], patience: Patience) -> Replay:
        with suppress(Inconclusive, UsageError):  # as when it refers to what a removed step made
            return replay(lab.observer_at_baseline(finding.stage), trial, is_the_same, patience, finding.peers)
        return Replay((), ())

    # Without its context a field has no effect anyway. A required one is required only while its pods are there.
    if not is_about_an_idle_field(wanted):
        schemas = lab.observer_at_baseline(finding.stage).schemas
        steps = shrunk(steps, lambda trial: bool(play(trial, HASTY).offences), schemas)
    for trial in [steps] + [finding.steps] * (len(steps) < len(finding.steps)):
        if (played := play(trial, PATIENT)).offences:
            offence = replace(played.offences[0], inputs=wanted.inputs or played.offences[0].inputs)
            return Verified(replace(finding, offence=offence, steps=trial), "unconfirmed", "", _saved(played))
    is_proven = wanted.subject.startswith("panic")  # its line was in the log
    return Verified(finding, "unconfirmed", "It did not show again, so it may be a race.") if is_proven else None


def confirm(lab: Lab, alike: Sequence[Verified]) -> list[Verified]:
    """On real kubelets, findings that have the same steps."""
    first, names = alike[0].finding, {verified.finding.offence.name for verified in alike}
    peers = {name: places for verified in alike for name, places in verified.finding.peers.items()}
    needs = {need for step in first.steps if isinstance(step, Operation) for need in step.definition.fault.needs}
    try:
        require([*needs, *first.stage.setup.needs], lab.environment.capabilities)
        played = _on_real_kubelets(lab, first, names, peers)
    except MissingCapability:
        return [replace(verified, remark="Its steps work only on a simulated cluster.") for verified in alike]
    except Inconclusive as error:
        if is_about_the_install(first) and failed_install(lab, first.stage, error):
            return [replace(alike[0], standing="confirmed")]
        return [
            replace(verified, remark=f"On real kubelets its steps could not be taken: {error}") for verified in alike
        ]
    shown = {offence.name for offence in played.offences}
    return [
        replace(verified, standing="confirmed", remark="", snapshots=_saved(played))
        if verified.finding.offence.name in shown
        else replace(verified, standing="refuted")
        for verified in alike
    ]


def _on_real_kubelets(lab: Lab, finding: Finding, names: set[str], peers: Mapping[str, Sequence[str]]) -> Replay:
    """Earlier findings may have left a rollout under way. Such a cluster can show an offence, but not refute one."""

    def play(observer: Observer) -> Replay:
        return replay(observer, finding.steps, lambda offence: offence.name in names, ON_REAL_KUBELETS, peers)

    observer = lab.observer_at_baseline(finding.stage)
    was_ready, played = observer.is_ready, play(observer)
    if was_ready or names <= {offence.name for offence in played.offences}:
        return played
    lab.close()
    return play(lab.observer_at_baseline(finding.stage))


def _saved(played: Replay) -> list[Object]:
    return [{"after": observation.step} | observation.snapshot.saved() for observation in played.observations]
