from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from conformance.faults import BlockedDrain, DeletedPod, RelabelledNode, SpecEdit
from conformance.fixtures import NVIDIA_DRIVER, Installation, Stack, Timeline, await_reaction, converges
from conformance.scenarios.rows import DRIVER, OPERATOR_BUG, Change, edit, fault, made, row, stack

BUSY = replace(NVIDIA_DRIVER, gpus=1, lean=True)
MANUAL, NEW_SETTING = {"upgradePolicy": {"autoUpgrade": False}}, {"env": [{"name": "SOME_SETTING", "value": "1"}]}
PCI = "feature.node.kubernetes.io/pci-{}.present".format
busy = partial(stack, setup=BUSY, shares=False, fields=[("NVIDIADriver", "upgradePolicy")])


@busy("busy-module-stays", upstream=OPERATOR_BUG(2166))
def test_module_in_use_stays(operator: Installation, timeline: Timeline) -> None:
    """A new driver that cannot unload a module in use MUST NOT be called ready. It MUST load once that is free."""
    node, driver = Stack(operator), operator.driver
    with SpecEdit(driver, MANUAL | NEW_SETTING, "the driver has a new setting"):
        await_reaction(operator)
        with (
            operator.fleet("no-request") as fleet,
            timeline.throughout(fleet.keeps_running() & node.keeps_its_module()),
            DeletedPod(driver.operand),
        ):
            timeline.eventually(driver.is_not_ready)
            timeline.consistently(driver.is_not_ready, timeline.deadlines.gate)
        converges(operator)


@busy(
    "busy-upgrade",
    cases={
        "local-storage": {"habit": "local-storage", "upstream": OPERATOR_BUG(2549)},
        "no-request": {"habit": "no-request", "upstream": OPERATOR_BUG(2570)},
    },
    level="advisory",
)
def test_stopped_upgrade_says_why(operator: Installation, timeline: Timeline, habit: Any) -> None:
    """An upgrade that meets a workload which it cannot evict SHOULD spare it, stop, and say what is in the way."""
    node, driver = Stack(operator), operator.driver
    with (
        operator.fleet(habit) as fleet,
        SpecEdit(driver, NEW_SETTING, "the driver has a new setting"),
        timeline.throughout(fleet.keeps_running() & node.keeps_its_module()),
    ):
        timeline.eventually(node.upgrade_is_at("upgrade-failed", "pod-restart-required"), timeline.deadlines.rollout)
        timeline.eventually(driver.is_not_ready)
        timeline.eventually(node.explains(fleet.name, "local storage", "in use"), timeline.deadlines.gate)


@busy("busy-upgrade-switched-off")
def test_upgrade_is_switched_off_midway(operator: Installation, timeline: Timeline) -> None:
    """Switching automatic upgrades off while a node is cordoned for one MUST spare its workloads."""
    node, driver = Stack(operator), operator.driver
    with (
        operator.fleet() as fleet,
        BlockedDrain(operator, fleet.labels),
        timeline.throughout(fleet.keeps_running()),
        SpecEdit(driver, NEW_SETTING, "the driver has a new setting"),
    ):
        timeline.given(node.upgrade_is_at("pod-deletion-required"), timeline.deadlines.rollout)
        with SpecEdit(driver, MANUAL, "automatic upgrades are off"):
            timeline.wait(timeline.deadlines.reaction)


@busy(
    "busy-edit",
    cases={
        "gpu-label": row(
            BUSY, fault(RelabelledNode, {PCI("10de"): None, PCI("0302_10de_20b0"): "true"}), upstream=OPERATOR_BUG(1469)
        ),
        "driver-selector": row(
            BUSY,
            fault(RelabelledNode, {"pool": "a"}),
            edit(DRIVER, MANUAL | {"default": False, "nodeSelector": {"pool": "a"}}),
            upstream=OPERATOR_BUG(1661),
        ),
    },
)
def test_edit_spares_a_busy_node(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """A node's GPU label that goes for a while, or another selector for the same node, MUST spare its workloads.
    Afterwards the target MUST get ready again."""
    with operator.fleet() as fleet, made(operator, changes):
        timeline.consistently(fleet.keeps_running(), timeline.deadlines.reaction)
    converges(operator)
