from dataclasses import replace

from conformance.faults import DeletedPod, GpusVanish, XidEvent
from conformance.fixtures import (
    DRA,
    Installation,
    Timeline,
    scenario,
)

DRA_PLUGIN = "gpu-kubelet-plugin"
GPUS = 2
TWO_GPUS = replace(DRA, gpus=GPUS)


@scenario("dra-claims", setup=TWO_GPUS, profiles=["dra"], judges=DRA_PLUGIN)
def test_claims_get_their_own_gpus(operator: Installation, timeline: Timeline) -> None:
    """Each claim MUST get a published GPU of its own, one claim too many MUST wait, and claims MUST survive a restart
    of the plugin."""
    plugins, rollout = operator.dra.plugins, timeline.deadlines.rollout
    with operator.workload() as first, operator.workload() as second:
        timeline.eventually(first.sees_its_gpus & second.sees_its_gpus, rollout)
        timeline.holds_now(first.shares_no_gpu_with(second))
        with operator.workload() as surplus:
            timeline.eventually(surplus.is_unschedulable, unless=surplus.is_running)
            unchanged = first.is_running & second.is_running & surplus.is_unschedulable
            with timeline.throughout(unchanged), DeletedPod(plugins):
                timeline.eventually(plugins.is_running & plugins.offer(GPUS), rollout)
            first.delete()
            timeline.eventually(surplus.sees_its_gpus, rollout)
            timeline.holds_now(surplus.shares_no_gpu_with(second) & second.is_running)


@scenario(
    "dra-late-gpus",
    setup=TWO_GPUS,
    upstream="kubernetes-sigs/dra-driver-nvidia-gpu#1008",
    level="advisory",
    profiles=["dra"],
    needs=DRA_PLUGIN,
    shares=False,
)
def test_late_gpus_are_published(operator: Installation, timeline: Timeline) -> None:
    """GPUs that appear after the DRA plugin has started SHOULD be published."""
    plugins, deadlines = operator.dra.plugins, timeline.deadlines
    with GpusVanish(operator), DeletedPod(plugins):
        # It may just as well wait, or crash, until there are some.
        timeline.reaches(plugins.is_running & plugins.offer(0), deadlines.reaction)
    timeline.eventually(plugins.is_running & plugins.offer(GPUS), deadlines.retry + deadlines.restart)
    with operator.workload() as workload:
        timeline.eventually(workload.sees_its_gpus, deadlines.rollout)


@scenario(
    "dra-gpu-xid",
    setup=replace(TWO_GPUS, variant="health-checks"),
    level="advisory",
    profiles=["dra"],
    needs=DRA_PLUGIN,
    shares=False,
)
def test_gpu_with_a_fatal_xid_is_withheld(operator: Installation, timeline: Timeline) -> None:
    """With health checks on, a GPU that reports a fatal Xid SHOULD no longer be allocated, and its neighbour SHOULD."""
    timeline.consistently(operator.dra.plugins.keeps_running())  # it may publish before it listens for events
    with XidEvent(operator, xid=79, gpu=0):
        timeline.eventually(operator.dra.plugins.offer(GPUS - 1))
        with operator.workload() as spared:
            timeline.eventually(spared.sees_its_gpus, timeline.deadlines.rollout)
            timeline.holds_now(spared.lacks_gpu(0))
            with operator.workload() as surplus:
                timeline.eventually(surplus.is_unschedulable, unless=surplus.is_running)
