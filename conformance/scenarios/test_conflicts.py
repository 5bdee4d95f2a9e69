from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from conformance.faults import ExtraDriver
from conformance.fixtures import (
    CLUSTER_POLICY,
    NVIDIA_DRIVER,
    Installation,
    NvidiaDriver,
    Timeline,
    await_reaction,
    converges,
    given_convergence,
)
from conformance.scenarios.rows import DRIVER, OPERATOR_BUG, Change, deleted, edit, fault, fields_of, general, row

EVERYWHERE, NOWHERE = {"nodeSelector": {"kubernetes.io/os": "linux"}}, {"nodeSelector": {"kubernetes.io/os": "none"}}
DEFAULT = {"default": True}
CONFLICTS = {  # the last change makes the conflict
    "two-defaults": row(
        NVIDIA_DRIVER,
        fault(ExtraDriver, "second", DEFAULT, fields=fields_of(DRIVER, DEFAULT)),
        upstream=OPERATOR_BUG(2678),
    ),
    "selectors-meet": row(
        NVIDIA_DRIVER,
        deleted(DRIVER),
        fault(ExtraDriver, "first", EVERYWHERE),
        fault(ExtraDriver, "second", NOWHERE),
        edit(DRIVER, EVERYWHERE, name="second"),
        upstream=OPERATOR_BUG(2289),
        shares=False,
    ),
    "driver-beside-policy": row(CLUSTER_POLICY, fault(ExtraDriver, "second", EVERYWHERE), upstream=OPERATOR_BUG(1949)),
    "takeover-without-secret": row(
        NVIDIA_DRIVER,
        fault(ExtraDriver, "second", EVERYWHERE | {"secretEnv": "absent"}, fields=fields_of(DRIVER, {"secretEnv": ""})),
        level="advisory",
        shares=False,
    ),
}


@general("driver-conflict", cases=CONFLICTS)
def test_conflict_is_reported(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """An NVIDIADriver that cannot be honoured MUST say so in its state and conditions, and spare the running driver.
    Once it is withdrawn, all MUST be ready again."""
    with ExitStack() as prelude:
        for change in changes[:-1]:
            prelude.enter_context(change.on(operator))
            await_reaction(operator)
        given_convergence(operator)
        with timeline.throughout(operator.driver.operand.keeps_running()), changes[-1].on(operator):
            timeline.eventually(operator.refuses_a_driver)
            timeline.consistently(operator.refuses_a_driver)
        converges(operator)


@general(
    "conflict-spares-others",
    setup=replace(NVIDIA_DRIVER, nodes=2, lean=True),
    level="advisory",
    shares=False,
    fields=fields_of(DRIVER, DEFAULT),
)
def test_conflict_spares_the_others(operator: Installation, driver: NvidiaDriver, timeline: Timeline) -> None:
    """Two NVIDIADrivers that conflict over one node SHOULD leave a third, which serves other nodes, ready."""
    second_node = {"nodeSelector": {"kubernetes.io/hostname": operator.cluster.nodes[1]}}
    with ExtraDriver(operator, "first", second_node):
        given_convergence(operator)
        with timeline.throughout(driver.is_ready), ExtraDriver(operator, "second", second_node):
            timeline.given(operator.refuses_a_driver)
            await_reaction(operator)
