from dataclasses import replace
from functools import partial
from typing import Any

from conformance.fixtures import (
    CLUSTER_POLICY,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    Feature,
    Installation,
    Rehearsal,
    Timeline,
    scenario,
)

OLD_RELEASE = replace(CLUSTER_POLICY, gpus=2, hostengine=False, variant="older-release", follows_site=True)
rehearsal = partial(scenario, setup=OLD_RELEASE, profiles=["rehearsal"], judges_install=True, shares=False)


@rehearsal("rehearsal", cases={"crds-by-hook": {"crds": "by-hook"}, "crds-by-hand": {"crds": "by-hand"}})
def test_upgrade_and_rollback_work(operator: Installation, timeline: Timeline, crds: Any) -> None:
    """With your values, the upgrade from `--upgrade-from` and its rollback MUST each end with a working target and
    running workloads. They MUST NOT evict a workload from a node whose driver stays."""
    rehearsed = Rehearsal(operator)
    with operator.fleet() as fleet:
        rehearsed.upgrade(fleet, crds)
        timeline.eventually(fleet.is_running, timeline.deadlines.rollout)
        rehearsed.compare_with_a_fresh_install()
        rehearsed.roll_back(fleet)
        timeline.eventually(fleet.is_running, timeline.deadlines.rollout)
    timeline.holds_now(rehearsed.evicted_only_for_a_driver)


@rehearsal(
    "rehearsal-move",
    cases={"nvidia-driver": {"features": NVIDIA_DRIVER.features}, "gpu-cluster": {"features": GPU_CLUSTER.features}},
    level="advisory",
)
def test_move_to_other_resources_works(operator: Installation, features: tuple[Feature, ...]) -> None:
    """After the upgrade, a move from a ClusterPolicy to other resources SHOULD end with a working target."""
    rehearsed = Rehearsal(operator)
    with operator.fleet() as fleet:
        rehearsed.upgrade(fleet)
        rehearsed.migrate(fleet, features)
    rehearsed.compare_with_a_fresh_install()
