"""The main checks as probes. Each returns whether it came true in time; `within` is in seconds."""

import logging
from collections.abc import Callable

from conformance.chaos.session import current
from conformance.errors import Violation
from conformance.targets.installed.liveness import restart_seconds
from conformance.timeline.checks import Check

_log = logging.getLogger("chaostoolkit")


def installation_is_working(within: float | None = None) -> bool:
    operator = current().operator
    return _comes_true(operator.is_working, within or operator.timeline.deadlines.rollout)


def resource_is_ready(kind: str, within: float | None = None) -> bool:
    return _comes_true(
        current().operator.resource(kind).is_ready, within or current().operator.timeline.deadlines.rollout
    )


def resource_is_not_ready(kind: str, within: float | None = None) -> bool:
    return _comes_true(current().operator.resource(kind).is_not_ready, within)


def resource_reports_error(kind: str, mentioning: str = "", within: float | None = None) -> bool:
    return _comes_true(current().operator.resource(kind).reports_error(mentioning), within)


def driver_is_not_stuck(within: float | None = None) -> bool:
    """The NVIDIADriver has no failed reconcile, or gets past it by itself."""
    deadlines = current().operator.timeline.deadlines
    driver = current().operator.resource("NVIDIADriver")
    return _comes_true((driver.has_status & ~driver.refuses()).named("the driver proceeds"), within or deadlines.retry)


def driver_inputs_are_quiet() -> bool:
    """Nothing is left that would make the NVIDIADriver's controller look again."""
    operator = current().operator
    operator.timeline.given(operator.driver.is_not_upgrading)
    return bool(operator.timeline.until_quiet(operator.driver.inputs))


def operand_is_running(operand: str, within: float | None = None) -> bool:
    return _comes_true(
        current().operator.operand(operand).is_running, within or current().operator.timeline.deadlines.rollout
    )


def operand_is_undisturbed(operand: str, seconds: float | None = None) -> bool:
    """It has, and for some seconds keeps, the DaemonSet and the containers that it had when this probe first ran."""
    session, pods = current(), current().operator.operand(operand)
    check = session.undisturbed.setdefault(operand, pods.keeps_its_generation() & pods.keeps_running())
    return _holds(lambda: session.operator.timeline.consistently(check, seconds))


def hostengine_sees_no_gpus(within: float | None = None) -> bool:
    return _comes_true(current().operator.hostengine.sees_no_gpus, within)


def hostengine_sees_all_gpus(within: float | None = None) -> bool:
    """By default it is given the time that its liveness probe needs to restart it."""
    hostengine = current().operator.hostengine
    return _comes_true(hostengine.sees_all_gpus, within or restart_seconds(hostengine))


def exporter_exports_all_gpus(within: float | None = None) -> bool:
    operator = current().operator
    return _comes_true(operator.exporter.exports_all_gpus, within or operator.timeline.deadlines.rollout)


def _comes_true(check: Check, within: float | None) -> bool:
    return _holds(lambda: current().operator.timeline.eventually(check, within))


def _holds(wait: Callable[[], None]) -> bool:
    try:
        wait()
    except Violation as violation:
        current().last_finding = str(violation)
        _log.warning("%s", violation)
        return False
    return True
