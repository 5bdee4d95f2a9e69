from dataclasses import replace

from conformance.fixtures import NAMED_SETUPS, NVIDIA_DRIVER, Installation, NodePool, Stack
from conformance.scenarios.rows import REAL, stack, switched

HOST_DRIVER = NAMED_SETUPS["host-driver"]
PACKAGED, IN_OPT = NodePool(host_driver="/usr"), NodePool(host_driver="/opt")


@stack(
    "host-driver",
    cases={
        "with-toolkit": {
            "setup": replace(HOST_DRIVER, pools=(PACKAGED, IN_OPT)).with_values(switched(False, "toolkit")),
            "requires": REAL,
        },
        "own-folder": {
            "setup": HOST_DRIVER.with_values({"hostPaths": {"driverInstallDir": "/home/kubernetes/bin/nvidia"}}),
            "fields": [("ClusterPolicy", "hostPaths", "driverInstallDir")],
            "requires": REAL,
        },
        "beside-none": {
            "setup": replace(HOST_DRIVER, host_driver=False, lean=True, pools=(PACKAGED, NodePool())),
            "requires": REAL,
        },
        "beside-nvidia-driver": {"setup": replace(NVIDIA_DRIVER, gpus=2, pools=(PACKAGED, NodePool()))},
    },
    judges_install=True,
)
def test_host_driver_is_used(operator: Installation) -> None:
    """A node with a driver of its own MUST get no other, while one without MUST. On each, a pod MUST get a GPU."""
    nodes = Stack(operator)
    with operator.coming_up():
        nodes.settles()
        for node in range(operator.setup.nodes or 1):
            nodes.runs_a_workload(node)
