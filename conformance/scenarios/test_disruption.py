from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

from conformance.faults import KubeletRestart, NodeCutOff, RelabelledNode, TaintedNode
from conformance.fixtures import (
    CLUSTER_POLICY,
    DRA,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    Installation,
    Timeline,
    converges,
    each_of,
)
from conformance.scenarios.rows import CLUSTER, DRIVER, OPERATOR_BUG, POLICY, REAL, Change, edit, fault, general, row

LABELS, TOLERATIONS = {"labels": {"cost-centre": "7"}}, {"tolerations": [{"operator": "Exists"}]}
WITH_POLICY, WITH_DRIVER = replace(CLUSTER_POLICY, gpus=1), replace(NVIDIA_DRIVER, gpus=1)


@general(
    "cosmetic-edit",
    cases={
        "labels": row(WITH_POLICY, edit(POLICY, {"daemonsets": LABELS}), upstream=OPERATOR_BUG(2527)),
        "tolerations": row(WITH_POLICY, edit(POLICY, {"daemonsets": TOLERATIONS}), upstream=OPERATOR_BUG(2147)),
        "another-operand": row(WITH_POLICY, edit(POLICY, {"devicePlugin": {"env": [{"name": "A", "value": "1"}]}})),
        "driver-labels": row(WITH_DRIVER, edit(DRIVER, LABELS)),
        "cluster-labels": row(replace(GPU_CLUSTER, gpus=1), edit(CLUSTER, {"daemonsets": LABELS})),
    },
)
def test_cosmetic_edit_spares_workloads(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """An edit that does not change how the driver is installed MUST spare GPU workloads, and MUST NOT tell the driver
    manager to install it again."""
    with operator.fleet() as fleet:
        spared = each_of(workload=fleet.keeps_running(), digest=operator.driver.keeps_its_configuration())
        with changes[0].on(operator):
            converges(operator)
            timeline.holds_now(spared)


@general(
    "node-blip",
    cases={
        "kubelet-restart": row(WITH_POLICY, fault(KubeletRestart), requires=REAL),
        "kubelet-restart-dra": row(replace(DRA, gpus=1), fault(KubeletRestart), requires=REAL),
        "taint": row(WITH_DRIVER, fault(TaintedNode)),
        "label": row(WITH_DRIVER, fault(RelabelledNode, {"rack": "7"})),
        "cut-off": row(replace(WITH_DRIVER, nodes=2, lean=True), fault(NodeCutOff, node=1), requires=REAL),
    },
)
def test_blip_spares_workloads(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """A kubelet restart, a passing taint or label, and a minute without network MUST spare GPU workloads and
    drivers."""
    with operator.fleet() as fleet:
        drivers = [operator.driver.operand.keeps_running()] if operator.setup.has_operator else []
        with timeline.throughout(reduce(and_, drivers, fleet.keeps_running())):
            with changes[0].on(operator) as blip:
                if isinstance(blip, NodeCutOff):
                    timeline.given(blip.is_noticed, timeline.deadlines.rollout)
                timeline.consistently(fleet.keeps_running())
            converges(operator)
