"""Waiting until the target has dealt with a change, whichever operands are on."""

from conformance.errors import Violation
from conformance.oracles.inventory import watch_inventory
from conformance.targets.installed.installation import Installation
from conformance.targets.installed.rollouts import (
    ALL_PODS_ARE_READY,
    ALL_RESOURCES_ARE_READY,
    DEPLOYMENTS_ARE_CURRENT,
    activity,
    decisions,
)
from conformance.targets.nvidia.controller import OperatorController
from conformance.targets.nvidia.upgrades import upgrades_are_done
from conformance.timeline.checks import Check


def converges(operator: Installation, offering_gpus: bool = True) -> None:
    """Fail unless the target comes to rest with all resources and pods ready."""
    timeline = operator.timeline
    try:
        timeline.eventually(
            _has_converged(operator, offering_gpus), timeline.deadlines.rollout, operator.operator_crash_loops
        )
    except Violation:
        timeline.at_each_rest()  # what it has made may show why
        raise
    timeline.at_each_rest()


def given_convergence(operator: Installation) -> None:
    """Wait for convergence as evidence. From now on the record has every kind that the target makes."""
    if operator.cluster.is_own:  # on another, the suite may not read every kind
        watch_inventory(operator.cluster.api, operator.timeline)
    operator.timeline.given(
        _has_converged(operator, True), operator.timeline.deadlines.install, operator.operator_crash_loops
    )
    operator.timeline.at_each_rest()


def await_reaction(operator: Installation) -> None:
    """Give the controller its turn, without judging. Its pods may still be on their way."""
    timeline = operator.timeline
    timeline.reaches(
        timeline.at_rest(_is_idle(operator), decisions), timeline.deadlines.retry + timeline.deadlines.reaction
    )


def _has_converged(operator: Installation, offering_gpus: bool) -> Check:
    check = ALL_RESOURCES_ARE_READY & ALL_PODS_ARE_READY & DEPLOYMENTS_ARE_CURRENT
    check &= upgrades_are_done(operator.cluster) & _is_idle(operator)
    check = check & operator.offers_all_gpus if offering_gpus else check
    expected = "the target comes to rest, with all resources and pods ready" + " and every GPU offered" * offering_gpus
    return operator.timeline.at_rest(check, activity).named(expected)


def _is_idle(operator: Installation) -> Check:
    controller = operator.controller
    if isinstance(controller, OperatorController):
        return controller.is_running & controller.is_idle if controller.has_metrics else controller.is_running
    return DEPLOYMENTS_ARE_CURRENT
