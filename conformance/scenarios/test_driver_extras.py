from collections.abc import Mapping, Sequence
from dataclasses import replace

from conformance.fixtures import CLUSTER_POLICY, NAMED_SETUPS, NVIDIA_DRIVER, Installation, Stack, Timeline
from conformance.scenarios.rows import DRIVER, POLICY, REAL, Change, config_map, edit, made, row, stack

EXTRAS = replace(NAMED_SETUPS["driver-extras"], lean=True)


@stack(
    "driver-extras",
    cases={
        "cluster-policy": {"setup": EXTRAS},
        "nvidia-driver": {"setup": replace(EXTRAS, features=NVIDIA_DRIVER.features)},
    },
    fields=[("ClusterPolicy", "gds"), ("ClusterPolicy", "gdrcopy")],
    requires=REAL,
    judges_install=True,
)
def test_extra_modules_are_loaded(operator: Installation, timeline: Timeline) -> None:
    """With GDS, GDRCopy and RDMA on, their modules MUST be loaded from the images for the node's system."""
    node = Stack(operator)
    with operator.coming_up():
        node.settles()
    timeline.holds_now(node.has_modules("nvidia_fs", "gdrdrv", "nvidia_peermem") & node.drivers_suit_their_nodes)


TOKEN = "client_configuration_token.tok"
FILES = [
    config_map("licence", "gridd.conf", TOKEN),
    config_map("modules", "nvidia.conf"),
    config_map("guest-layout", "nvidia-topologyd.conf"),
]
WITH_POLICY, WITH_DRIVER = (
    replace(setup, gpus=1, lean=True, hostengine=False).with_objects(FILES) for setup in (CLUSTER_POLICY, NVIDIA_DRIVER)
)
PATHS = {
    "/drivers/gridd.conf": "licence",
    f"/drivers/ClientConfigToken/{TOKEN}": "licence",
    "/drivers/nvidia.conf": "modules",
    "/etc/nvidia/nvidia-topologyd.conf": "guest-layout",
}
MODULES = {"kernelModuleConfig": {"name": "modules"}}
OF_POLICY = {
    "licensingConfig": {"configMapName": "licence", "nlsEnabled": True},
    "virtualTopology": {"config": "guest-layout"},
}
OF_DRIVER = {
    "licensingConfig": {"name": "licence", "nlsEnabled": True},
    "virtualTopologyConfig": {"name": "guest-layout"},
}


@stack(
    "driver-files",
    cases={
        "cluster-policy": row(WITH_POLICY, edit(POLICY, {"driver": OF_POLICY | MODULES}), paths=PATHS),
        "nvidia-driver": row(WITH_DRIVER, edit(DRIVER, OF_DRIVER | MODULES), paths=PATHS),
    },
    shares=False,
)
def test_files_reach_the_driver(
    operator: Installation, timeline: Timeline, changes: Sequence[Change], paths: Mapping[str, str]
) -> None:
    """A licence, module parameters and a topology MUST be mounted where the driver reads them."""
    node = Stack(operator)
    with made(operator, changes):
        for path, name in paths.items():
            timeline.eventually(node.driver_has(name, path))
        node.settles()
