from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from conformance.faults import BlockedDrain, DriverNeverLoads, Fault, KilledContainer, NodeReboot, SlowDriver, SpecEdit
from conformance.fixtures import (
    CLUSTER_POLICY,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    DriverUpgrade,
    Installation,
    Setup,
    Timeline,
    converges,
    scenario,
)
from conformance.scenarios.rows import OPERATOR_BUG, REAL, Object

upgrading = partial(
    scenario,
    profiles=["upgrade"],
    needs_schemas=True,
    shares=False,
    fields=[("ClusterPolicy", "driver", "upgradePolicy")],
)


def three_nodes(setup: Setup, parallel: int, unavailable: int | str, drain: bool = False) -> Setup:
    policy = {
        "autoUpgrade": True,
        "maxParallelUpgrades": parallel,
        "maxUnavailable": unavailable,
        "drain": {"enable": drain},
    }
    return replace(setup, nodes=3, gpus=1, lean=True, hostengine=False).with_values(
        {"driver": {"upgradePolicy": policy}}
    )


@contextmanager
def begun(operator: Installation, at_most: int) -> Iterator[DriverUpgrade]:
    """An upgrade of busy nodes to a slow driver, which has to keep its rules during the block and then finish."""
    timeline = operator.timeline
    with operator.fleet() as fleet, SlowDriver(operator, 3):
        upgrade = operator.driver_upgrade(fleet)
        with timeline.throughout(upgrade.disturbs_at_most(at_most) & upgrade.evicts_first):
            yield upgrade
            timeline.eventually(upgrade.is_complete, timeline.deadlines.upgrade)
        converges(operator)


@upgrading(
    "upgrade-rolls",
    cases={
        "max-parallel": {"setup": three_nodes(CLUSTER_POLICY, 1, "100%"), "at_most": 1},
        "max-unavailable": {"setup": three_nodes(CLUSTER_POLICY, 0, "50%", drain=True), "at_most": 2},
        "nvidia-driver": {"setup": three_nodes(NVIDIA_DRIVER, 2, 3), "at_most": 2, "upstream": OPERATOR_BUG(2665)},
        "gpu-cluster": {"setup": three_nodes(GPU_CLUSTER, 3, 2), "at_most": 2},
    },
)
def test_upgrade_keeps_its_rules(operator: Installation, timeline: Timeline, at_most: int) -> None:
    """A driver upgrade MUST keep to maxParallelUpgrades and maxUnavailable, evict before it unloads, uncordon
    afterwards, and MUST NOT be called ready early."""
    with begun(operator, at_most) as upgrade:
        upgrade.begin()
        timeline.eventually(upgrade.has_cordoned, timeline.deadlines.upgrade)
        timeline.eventually(upgrade.is_not_called_ready, unless=upgrade.has_reached_every_node)
        with timeline.throughout(upgrade.is_not_called_ready | upgrade.has_reached_every_node):
            timeline.eventually(upgrade.is_complete, timeline.deadlines.upgrade)


@upgrading(
    "upgrade-rolls-back",
    cases={
        "driver-hangs": {"setup": three_nodes(NVIDIA_DRIVER, 1, 1), "crashes": False},
        "driver-crashes": {"setup": three_nodes(CLUSTER_POLICY, 1, 1), "crashes": True, "level": "advisory"},
    },
)
def test_bad_driver_stops_the_rollout(operator: Installation, timeline: Timeline, crashes: bool) -> None:
    """A driver that never loads MUST stop the rollout at its first node, and going back to the old version MUST
    recover that node."""
    deadlines = timeline.deadlines
    with begun(operator, at_most=1) as upgrade, DriverNeverLoads(operator, crashes):
        upgrade.begin()
        timeline.eventually(upgrade.has_a_new_pod, deadlines.upgrade)
        with timeline.throughout(upgrade.has_reached_at_most(1)):
            if crashes:
                timeline.eventually(upgrade.has_failed, deadlines.upgrade)
            timeline.eventually(upgrade.is_not_called_ready)
            timeline.consistently(upgrade.is_not_called_ready, deadlines.gate)
            upgrade.roll_back()
            timeline.eventually(upgrade.has_reached_at_most(0), upgrade.patience)


@upgrading(
    "upgrade-stops",
    setup=three_nodes(NVIDIA_DRIVER, 1, 1),
    cases={
        "unschedulable": {"change": {"resources": {"requests": {"memory": "100Ti"}}}},
        "missing-image": {"change": {"version": "0.0.0"}},
    },
)
def test_driver_that_cannot_start_stops_the_rollout(operator: Installation, timeline: Timeline, change: Object) -> None:
    """A driver whose pod cannot start MUST take no more nodes out of service than the upgrade's limits allow."""
    with operator.fleet() as fleet:
        upgrade, driver = operator.driver_upgrade(fleet), operator.driver
        with SpecEdit(driver, change, "the new driver cannot start"), timeline.throughout(upgrade.disturbs_at_most(1)):
            timeline.given(upgrade.has_cordoned & ~driver.operand.is_running, timeline.deadlines.upgrade)
            timeline.eventually(upgrade.is_not_called_ready)
            timeline.consistently(upgrade.is_not_called_ready, timeline.deadlines.gate)


def killed_operator(operator: Installation, _: DriverUpgrade) -> Fault:
    return KilledContainer(operator.controller)


def rebooted_node(operator: Installation, upgrade: DriverUpgrade) -> Fault:
    return NodeReboot(operator, upgrade.node_in_progress())


@upgrading(
    "upgrade-survives",
    cases={
        "operator-kill": {"setup": three_nodes(NVIDIA_DRIVER, 2, 2), "blow": killed_operator, "requires": REAL},
        "node-reboot": {"setup": three_nodes(CLUSTER_POLICY, 2, 2), "blow": rebooted_node, "requires": REAL},
    },
)
def test_upgrade_survives(
    operator: Installation, timeline: Timeline, blow: Callable[[Installation, DriverUpgrade], Fault]
) -> None:
    """An upgrade MUST finish within its limits although the operator is killed, or a node reboots in its turn."""
    with begun(operator, at_most=2) as upgrade:
        upgrade.begin()
        timeline.given(upgrade.has_a_new_pod, timeline.deadlines.upgrade)
        with blow(operator, upgrade):
            timeline.eventually(upgrade.is_complete, timeline.deadlines.upgrade)


@upgrading("upgrade-waits-for-drain", setup=three_nodes(NVIDIA_DRIVER, 2, 2, drain=True))
def test_blocked_drain_holds_the_upgrade(operator: Installation, timeline: Timeline) -> None:
    """While a PodDisruptionBudget blocks the drain, workloads and drivers MUST stay. Afterwards the upgrade MUST
    finish."""
    with begun(operator, at_most=2) as upgrade, BlockedDrain(operator, upgrade.fleet.labels):
        all_stay = upgrade.fleet.keeps_running() & operator.driver.operand.keeps_running()
        with timeline.throughout(all_stay):
            upgrade.begin()
            timeline.eventually(upgrade.has_cordoned, timeline.deadlines.upgrade)
            timeline.consistently(upgrade.has_cordoned, timeline.deadlines.gate)
