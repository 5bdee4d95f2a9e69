from collections.abc import Sequence
from dataclasses import replace

from conformance.faults import RelabelledNode
from conformance.fixtures import (
    CLUSTER_POLICY,
    NAMED_SETUPS,
    NVIDIA_DRIVER,
    Installation,
    NodePool,
    Setup,
    Stack,
    Timeline,
    await_reaction,
)
from conformance.scenarios.rows import DRIVER, POLICY, REAL, Change, Object, config_map, edit, made, row, stack


def system(name: str, version: str, kernel: str, **others: str) -> NodePool:
    return replace(NodePool(system=name, version=version, kernel=kernel), **others)  # type: ignore[arg-type]


SYSTEMS = {
    "ubuntu-24-04": system("ubuntu", "24.04", "6.8.0-64-generic"),
    "ubuntu-26-04-arm64": system("ubuntu", "26.04", "7.0.0-10-nvidia-64k", architecture="arm64"),
    "debian-12": system("debian", "12", "6.1.0-37-amd64"),
    "rhel-8": system("rhel", "8.10", "4.18.0-553.el8_10.x86_64"),
    "rhel-9": NAMED_SETUPS["rhel"].pools[0],
    "rhel-9-cri-o-arm64": system("rhel", "9.8", "5.14.0-611.el9.aarch64_64k", runtime="cri-o", architecture="arm64"),
    "rhel-10": system("rhel", "10.0", "6.12.0-55.el10_0.x86_64"),
    "rocky-9": system("rocky", "9.6", "5.14.0-570.el9_6.x86_64"),
    "oracle-9": system("ol", "9.6", "6.12.0-1.el9uek.x86_64"),
    "sles-15": system("sles", "15.6", "6.4.0-150600.23.25-default"),
    "sl-micro-6": system("sl-micro", "6.1", "6.4.0-31-default"),
}
SITE_FILES = [config_map("repositories", "own.repo"), config_map("certificates", "own.crt")]
ALONE, MIXED = (
    replace(setup, gpus=1, lean=True, hostengine=False).with_objects(SITE_FILES)
    for setup in (CLUSTER_POLICY, NVIDIA_DRIVER)
)
OWN_PACKAGES = {
    POLICY: edit(
        POLICY, {"driver": {"repoConfig": {"configMapName": "repositories"}, "certConfig": {"name": "certificates"}}}
    ),
    DRIVER: edit(DRIVER, {"repoConfig": {"name": "repositories"}, "certConfig": {"name": "certificates"}}),
}
ALL = tuple(SYSTEMS.values())


@stack(
    "system",
    cases={
        **{name: row(replace(ALONE, pools=(pool,)), OWN_PACKAGES[POLICY]) for name, pool in SYSTEMS.items()},
        "mixed": row(replace(MIXED, pools=ALL), OWN_PACKAGES[DRIVER]),
        "mixed-precompiled": row(replace(MIXED, pools=ALL).with_values({"driver": {"usePrecompiled": True}})),
    },
    fields=[("ClusterPolicy", "driver", "repoConfig")],
    judges_install=True,
)
def test_each_system_gets_its_driver(operator: Installation, timeline: Timeline, changes: Sequence[Change]) -> None:
    """Each node MUST get one driver, with the tag and the subscription of its system, and with a site's repositories
    and certificates where that system reads them."""
    nodes = Stack(operator)
    with operator.coming_up():
        await_reaction(operator)
        timeline.eventually(nodes.drivers_suit_their_nodes, timeline.deadlines.rollout, operator.operator_crash_loops)
        nodes.settles()
    with made(operator, changes):
        timeline.eventually(nodes.drivers_suit_their_nodes)


def upgradable(setup: Setup, *others: NodePool) -> Setup:
    """The spare node is there for the images of its system."""
    old, new = SYSTEMS["rhel-9"], SYSTEMS["rhel-10"]
    return replace(setup, pools=(old, *others, new), nodes=1 + len(others), spare_nodes=1)


@stack(
    "system-upgraded",
    cases={
        "rhel-cluster-policy": {"setup": upgradable(ALONE)},
        "rhel-nvidia-driver": {"setup": upgradable(MIXED, SYSTEMS["rhel-9"])},
        "rhel-precompiled": {"setup": upgradable(ALONE).with_values({"driver": {"usePrecompiled": True}})},
    },
    fields=[("ClusterPolicy", "driver", "repoConfig")],
    shares=False,
)
def test_upgraded_node_gets_its_new_driver(operator: Installation, timeline: Timeline) -> None:
    """A node whose system and kernel are upgraded in place MUST get the driver for those, and only that one."""
    nodes = Stack(operator)
    with RelabelledNode(operator, SYSTEMS["rhel-10"].node_labels):
        timeline.eventually(nodes.drivers_suit_their_nodes, timeline.deadlines.retry)
        nodes.settles()


def distribution(config: str, socket: str, **others: object) -> Object:
    variables = [{"name": "CONTAINERD_CONFIG", "value": config}, {"name": "CONTAINERD_SOCKET", "value": socket}]
    return {"setup": ALONE.with_values({"toolkit": {"env": variables}}), "paths": [config, socket], **others}


@stack(
    "system-runtime",
    cases={
        "k3s": distribution(
            "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
            "/run/k3s/containerd/containerd.sock",
            requires=REAL,
        ),
        "rke2": distribution(
            "/var/lib/rancher/rke2/agent/etc/containerd/config.toml.tmpl", "/run/k3s/containerd/containerd.sock"
        ),
        "microk8s": distribution(
            "/var/snap/microk8s/current/args/containerd-template.toml", "/var/snap/microk8s/common/run/containerd.sock"
        ),
        "cri-o": {
            "setup": replace(ALONE, pools=(NodePool(runtime="cri-o"),)),
            "paths": ["/etc/crio/crio.conf.d/99-nvidia.conf"],
        },
        "docker": {
            "setup": replace(ALONE, pools=(NodePool(runtime="docker"),)),
            "paths": ["/etc/docker/daemon.json", "/var/run/docker.sock"],
        },
    },
    fields=[("ClusterPolicy", "toolkit", "installDir")],
    judges_install=True,
)
def test_toolkit_finds_the_runtime(operator: Installation, timeline: Timeline, paths: Sequence[str]) -> None:
    """The toolkit MUST be given the configuration and the socket of the node's runtime, wherever they are."""
    node = Stack(operator)
    with operator.coming_up():
        timeline.eventually(node.toolkit_reaches(paths), timeline.deadlines.rollout, operator.operator_crash_loops)
        node.settles()


OPENSHIFT = NAMED_SETUPS["openshift"]


@stack(
    "openshift",
    cases={
        "driver-toolkit": {"setup": OPENSHIFT},
        "entitled": {"setup": OPENSHIFT.with_values({"operator": {"use_ocp_driver_toolkit": False}})},
        "nvidia-driver": {"setup": replace(OPENSHIFT, features=NVIDIA_DRIVER.features)},
    },
    fields=[("values", "platform", "openshift")],
    judges_install=True,
)
def test_installs_on_openshift(operator: Installation, timeline: Timeline) -> None:
    """On OpenShift the target MUST get ready, and the driver MUST be the one for RHCOS and know the cluster's proxy."""
    nodes = Stack(operator)
    with operator.coming_up():
        nodes.settles()
    timeline.holds_now(nodes.drivers_suit_their_nodes)
    timeline.holds_now(nodes.driver_has("HTTPS_PROXY", value="http://proxy.invalid:3128"))
