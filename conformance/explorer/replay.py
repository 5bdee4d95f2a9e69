"""Plays a finding's steps again, and looks for its offence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from conformance.config.plans import Heal, Plan
from conformance.errors import UsageError
from conformance.explorer.chart import judge_renders
from conformance.explorer.lab import prepared
from conformance.explorer.observer import Observer
from conformance.explorer.player import Patience, Player
from conformance.explorer.quick_operations import QuickOperations
from conformance.explorer.steps import Step
from conformance.faults.operations import Operation
from conformance.oracles.observations import Observation
from conformance.oracles.offences import Offence
from conformance.targets.installed.installation import Installation
from conformance.targets.profile import profile_of
from conformance.timeline.checks import Check, Finding

HASTY = Patience(for_an_offence=0, for_convergence=8)
PATIENT = Patience(for_an_offence=8, for_convergence=20, before_a_restart=8)
ON_REAL_KUBELETS = Patience(for_an_offence=10, for_convergence=120, before_a_restart=8)


@dataclass(frozen=True)
class Replay:
    offences: Sequence[Offence]  # the wanted ones
    observations: Sequence[Observation]


def replay(
    observer: Observer,
    steps: Sequence[Step],
    is_wanted: Callable[[Offence], bool],
    patience: Patience,
    peers: Mapping[str, Sequence[str]],
) -> Replay:
    """Afterwards all is healed."""
    quick = QuickOperations(observer) if patience is HASTY else None
    player = Player(observer, patience, lambda offence: offence.may_pass and is_wanted(offence), peers, quick=quick)
    try:
        offences = player.begin()
        for step in steps:
            offences = player.take(step)
        return Replay(list(filter(is_wanted, offences)), player.observations)
    finally:
        if not observer.operator.timeline.keeps_faults:
            player.abandon(0)


def judge_finding(operator: Installation, plan: Plan) -> None:
    """For `run`: the plan fails if its last step shows the finding's offence."""
    finding, timeline = plan.finding, operator.timeline
    timeline.has_evidence = True  # the snapshots are

    def is_wanted(offence: Offence) -> bool:
        return bool(offence.name == finding["name"])

    if renders := finding.get("renders"):
        profile = profile_of(operator.target.is_dra_chart)
        offences = list(filter(is_wanted, judge_renders(operator.target, profile, operator.cluster.api, renders)))
    else:
        steps = [step for step in plan.steps if isinstance(step, Operation) or (isinstance(step, Heal) and step.of)]
        if len(steps) < len(plan.steps):
            raise UsageError("a plan with a finding has only operations and `heal: STEP`; leave out the other steps")
        observer = prepared(operator, finding.get("awaits-pods", True))
        try:
            patience = PATIENT if observer.simulation else ON_REAL_KUBELETS
            offences = list(replay(observer, steps, is_wanted, patience, finding.get("peers", {})).offences)
        finally:
            observer.await_pods(True)
    timeline.holds_now(_is_absent(finding["name"], offences))


def _is_absent(name: str, offences: Sequence[Offence]) -> Check:
    if not offences:
        return Check(f"there is no {name}", lambda _: Finding(True, "there is none"))
    return Check(offences[0].expected, lambda _: Finding(False, offences[0].seen))
