from dataclasses import replace

from conformance.faults import DeletedPod, DriverRestart
from conformance.fixtures import (
    CLUSTER_POLICY,
    GPU_CLUSTER,
    NAMED_SETUPS,
    NVIDIA_DRIVER,
    Installation,
    Stack,
    Timeline,
    each_of,
    given_convergence,
)
from conformance.scenarios.rows import OPERATOR_BUG, REAL, stack

SANDBOX = [("ClusterPolicy", "sandboxWorkloads")]
EXTRAS = replace(NAMED_SETUPS["driver-extras"], lean=True)


@stack(
    "contracts",
    cases={
        "mig": {"setup": NAMED_SETUPS["mig"], "fields": [("ClusterPolicy", "migManager")]},
        "mps": {"setup": NAMED_SETUPS["mps"], "fields": [("ClusterPolicy", "devicePlugin", "config")]},
        "vgpu": {"setup": NAMED_SETUPS["vgpu"], "fields": SANDBOX},
        "kata": {"setup": NAMED_SETUPS["kata"], "fields": [("ClusterPolicy", "sandboxWorkloads", "mode")]},
        "driver-extras": {
            "setup": replace(EXTRAS, features=NVIDIA_DRIVER.features),
            "fields": [("ClusterPolicy", "gds")],
        },
        "gpu-cluster": {"setup": GPU_CLUSTER},
        "openshift": {
            "setup": NAMED_SETUPS["openshift"].with_values(
                {
                    "sandboxWorkloads": {"enabled": True},
                    "vgpuManager": {"enabled": True},
                    "nodeStatusExporter": {"enabled": True},
                    "dcgm": {"enabled": True},
                }
            ),
            "fields": [("values", "platform", "openshift")],
        },
    },
)
def test_programs_get_what_they_need(operator: Installation, timeline: Timeline) -> None:
    """Every program MUST get the rights, variables, mounts and privileges that its source shows it to need."""
    given_convergence(operator)
    timeline.holds_now(Stack(operator).keeps_contracts())


@stack("operands-wait-for-module", setup=CLUSTER_POLICY, level="advisory", upstream=OPERATOR_BUG(2874), requires=REAL)
def test_operands_wait_for_the_module(operator: Installation, timeline: Timeline) -> None:
    """While the nvidia module is unloaded, a new pod of an operand that needs it SHOULD wait in an init container."""
    operands = Stack(operator).operands_that_need_the_module
    gated = each_of(**{name: operand.starts_no_new_pod() for name, operand in operands.items()})
    with DriverRestart(operator):
        for operand in operands.values():
            with DeletedPod(operand):
                pass
        timeline.wait(timeline.deadlines.gate)
        timeline.holds_now(gated)
