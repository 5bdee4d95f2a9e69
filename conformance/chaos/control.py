"""A control that corrects two habits of Chaos Toolkit: going on after a failed action, and skipping rollbacks."""

from typing import Any

from chaoslib.exceptions import InterruptExecution

from conformance.chaos.experiments import setup_of
from conformance.chaos.journal import method_problem
from conformance.chaos.session import active, current
from conformance.errors import Inconclusive, UsageError
from conformance.targets.setup_values import values_of


def before_experiment_control(context: dict[str, Any], **_: object) -> None:
    try:
        needed, installed = setup_of(context), current().operator.setup
    except (UsageError, Inconclusive) as error:
        raise InterruptExecution(str(error)) from error
    if values_of(needed.on(dra_chart=not installed.has_operator)) != values_of(installed):
        raise InterruptExecution("the cluster has another setup; run `gpu-conformance down`, then `up` with this file")


def before_method_control(**_: object) -> None:
    current().is_in_method = True


def after_method_control(**_: object) -> None:
    current().is_in_method = False


def after_activity_control(state: dict[str, Any], configuration: Any = None, secrets: Any = None, **_: object) -> None:
    if current().is_in_method and (problem := method_problem(state, configuration, secrets)):
        raise InterruptExecution(problem)


def cleanup_control() -> None:
    if session := active():
        session.heal()
