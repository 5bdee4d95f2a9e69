from conformance.fixtures import Installation, Timeline, scenario
from conformance.targets.setups import CLUSTER_POLICY, GPU_CLUSTER, NVIDIA_DRIVER


@scenario(
    "install-ready",
    cases={
        "cluster-policy": {"setup": CLUSTER_POLICY},
        "nvidia-driver": {"setup": NVIDIA_DRIVER},
        "gpu-cluster": {"setup": GPU_CLUSTER},
    },
    profiles=["seeds"],
    judges_install=True,
)
def test_installs_and_gets_ready(operator: Installation, timeline: Timeline) -> None:
    """Each custom resource MUST install and become ready, with its operands really running."""
    timeline.eventually(operator.is_working, timeline.deadlines.install, unless=operator.operator_crash_loops)
    with operator.gpu_workload() as sees_its_gpu:
        timeline.eventually(sees_its_gpu, timeline.deadlines.rollout)
