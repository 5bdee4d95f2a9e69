from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from conformance.faults import RelabelledNode
from conformance.fixtures import CLUSTER_POLICY, Capability, Installation, Scale, Timeline, each_of, scenario

UPGRADE_POLICY = {"autoUpgrade": True, "maxParallelUpgrades": 0, "maxUnavailable": "25%"}
LARGE = replace(CLUSTER_POLICY, lean=True, hostengine=False).with_values({"driver": {"upgradePolicy": UPGRADE_POLICY}})
SIZES = {f"{nodes}-nodes": {"setup": replace(LARGE, nodes=nodes)} for nodes in (100, 1000)}
AT_REST, FOR_ONE_NODE, MOST_FOR_ONE_NODE = "Writes at rest", "Requests for one changed node", 1000
at_scale = partial(scenario, cases=SIZES, profiles=["scale"], needs_schemas=True, requires=[Capability.API_PROXY])


@at_scale("scale-install", judges_install=True)
def test_large_cluster_converges_and_rests(operator: Installation, timeline: Timeline) -> None:
    """On many nodes the target MUST get ready within its chart's memory limit, write nothing at rest, and spend at most
    1,000 requests on one changed node."""
    scale = Scale(operator)
    with operator.coming_up(), scale.timed("Seconds to converge"):
        timeline.eventually(scale.is_working, scale.patience, unless=operator.operator_crash_loops)
    with scale.counting(AT_REST, only_writes=True):
        timeline.consistently(operator.resources[0].is_ready)
    with ExitStack() as stack, scale.counting(FOR_ONE_NODE):
        stack.enter_context(RelabelledNode(operator, {"nvidia.com/gpu.present": None}))
    timeline.given((~scale.is_at_most(FOR_ONE_NODE, 0)).named("the target reacted to the lost label"))
    timeline.holds_now(
        each_of(
            rest=scale.is_at_most(AT_REST, 0),
            requests=scale.is_at_most(FOR_ONE_NODE, MOST_FOR_ONE_NODE),
            memory=scale.memory_is_within_its_limit(),
        )
    )


@at_scale("scale-upgrade", shares=False, fields=[("ClusterPolicy", "driver", "upgradePolicy")])
def test_large_cluster_upgrades(operator: Installation, timeline: Timeline) -> None:
    """A driver upgrade of many nodes MUST finish, within its limits and within the chart's memory limit."""
    scale, upgrade = Scale(operator), operator.driver_upgrade(operator.fleet())
    with scale.timed("Seconds to upgrade"):
        upgrade.begin()
        timeline.eventually(upgrade.has_reached_every_node & scale.is_working, scale.patience)
    timeline.holds_now(scale.memory_is_within_its_limit())
