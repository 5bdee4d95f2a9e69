from dataclasses import replace

from conformance.fixtures import CLUSTER_POLICY, DRA, NVIDIA_DRIVER, Installation, Timeline, scenario
from conformance.scenarios.rows import REAL


@scenario(
    "install-ready",
    cases={
        "cluster-policy": {"setup": replace(CLUSTER_POLICY, follows_site=True)},
        "nvidia-driver": {"setup": NVIDIA_DRIVER},
        "gpu-cluster": {"setup": DRA},
    },
    profiles=["seeds", "dra"],
    judges_install=True,
    prefers=REAL,
)
def test_installs_and_gets_ready(operator: Installation, timeline: Timeline) -> None:
    """Each custom resource, or the DRA driver's own chart, MUST install and become ready, with its operands
    really running."""
    with operator.coming_up():
        timeline.eventually(operator.is_working, timeline.deadlines.install, unless=operator.operator_crash_loops)
        if operator.has_gpus_for_pods:
            with operator.workload() as workload:
                timeline.eventually(workload.sees_its_gpus, timeline.deadlines.rollout)
