import json
import platform
import tomllib

import pytest
import yaml

from conformance.clusters import prerequisites, providers
from conformance.clusters.cluster import ClusterShape
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.kind.configuration import kind_configuration
from conformance.clusters.kind.gpu_image import containerd_files
from conformance.clusters.kind.node_image import stock_image
from conformance.clusters.pools import NodePool
from conformance.errors import UsageError
from conformance.images.executables import program_files
from conformance.images.nvml import driver_files
from conformance.programs.architecture import Architecture

CRI = "io.containerd.grpc.v1.cri"
NODE_IMAGE = {
    "/etc/containerd/config.toml": f"""version = 2
        [plugins."{CRI}".containerd]
        snapshotter = "native"
        runtimes.runc = {{ base_runtime_spec = "/own.json", options = {{ SystemdCgroup = true }} }}""",
    "/own.json": '{"mounts": [], "hooks": {"createContainer": [{"path": "/own-hook"}]}}',
}


def test_both_runtimes_keep_the_node_images_hook_and_cgroup_driver():
    files = containerd_files(NODE_IMAGE.get)
    containerd = tomllib.loads(files["/etc/containerd/config.toml"])["plugins"][CRI]["containerd"]
    assert containerd["snapshotter"] == "native"
    for name in ("runc", "nvidia"):
        runtime = containerd["runtimes"][name]
        own, ours = json.loads(files[runtime["base_runtime_spec"]])["hooks"]["createContainer"]
        assert (runtime["options"], own) == ({"SystemdCgroup": True}, {"path": "/own-hook"})
        assert ("--inject" in ours["args"]) == (name == "nvidia")


def test_an_image_that_is_not_kinds_is_refused():
    with pytest.raises(UsageError, match="not set up as kind's"):
        containerd_files(lambda path: "")


@pytest.mark.parametrize(("kubernetes", "needs_gate"), [("1.33.1", False), ("1.34.0", True), ("1.36.1", False)])
def test_only_the_beta_admission_policy_needs_a_gate(kubernetes, needs_gate):
    configuration = kind_configuration(ClusterShape(GpuProfile.load("t4"), 1), kubernetes)
    assert ("featureGates" in configuration) == needs_gate


def test_no_patch_is_tied_to_one_version_of_kubeadms_api():
    patches = kind_configuration(ClusterShape(GpuProfile.load("t4"), 1), "1.36.1")["kubeadmConfigPatches"]
    assert "audit-log-path" in str(patches)
    assert [patch for patch in map(yaml.safe_load, patches) if "apiVersion" in patch] == []


def test_on_arm64_auto_never_takes_the_embedded_cluster(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(providers, "engine_info", dict)
    monkeypatch.setattr(providers, "KindProvider", lambda *_: "kind")
    assert providers.choose_provider("auto") == "kind"
    for name in ("embedded", "simulated"):
        with pytest.raises(UsageError, match="only for x86-64"):
            providers.choose_provider(name)


def test_a_run_mentions_low_inotify_limits_only_where_they_matter(monkeypatch, capsys):
    monkeypatch.setattr(prerequisites, "_INOTIFY", {"max_user_instances": 2**40})
    for provider, has_several_nodes in (("embedded", False), ("simulated", True), ("embedded", True)):
        prerequisites.check_machine(provider, has_several_nodes)
    assert capsys.readouterr().err.count("sudo sysctl") == 1


def test_each_worker_joins_with_the_labels_and_taints_of_its_pool():
    tainted = NodePool(
        system="rhel", version="9.4", labels=("node-role.kubernetes.io/gpu=",), taints=("a=b:NoSchedule",)
    )
    shape = ClusterShape(GpuProfile.load("t4"), 1, nodes=3, pools=(tainted, NodePool(gpus=0)))
    _, first, second, third = kind_configuration(shape, "1.36.1")["nodes"]
    major = {"feature.node.kubernetes.io/system-os_release.VERSION_ID.major": "9"}
    assert first["labels"] == NodePool(system="rhel", version="9.4").node_labels | major  # a kubelet refuses the role
    (patch,) = map(json.loads, first["kubeadmConfigPatches"])
    assert patch["nodeRegistration"] == {"taints": [{"key": "a", "value": "b", "effect": "NoSchedule"}]}
    assert ["10de" in str(worker) for worker in (second, third)] == [False, True]


def test_a_minor_version_is_pinned_and_a_full_one_is_a_tag():
    assert stock_image("").startswith("kindest/node:v1.34.3@sha256:")
    assert all(f":v1.{minor}." in stock_image(f"1.{minor}") for minor in range(32, 37))
    assert stock_image("1.33.7") == "kindest/node:v1.33.7"
    with pytest.raises(UsageError, match="full version"):
        stock_image("1.20")


def test_low_inotify_limits_get_the_command_that_raises_them(tmp_path):
    (tmp_path / "max_user_instances").write_text("128\n")
    (tmp_path / "max_user_watches").write_text("1000000\n")
    with pytest.raises(UsageError, match=r"`sudo sysctl fs\.inotify\.max_user_instances=512`"):
        prerequisites.check_inotify(tmp_path)


def test_a_small_virtual_machine_counts_and_not_its_host(monkeypatch):
    monkeypatch.setattr(prerequisites, "engine_info", lambda: {"MemTotal": 2 << 30})
    with pytest.raises(UsageError, match=r"2\.0 GiB is too little"):
        prerequisites.check_memory()


@pytest.mark.slow
def test_the_mock_driver_is_compiled_for_the_nodes_processor():
    program = driver_files(Architecture.ARM64) / "usr/bin/nvidia-smi"
    with pytest.raises(UsageError, match="built for linux/arm64"):
        program_files([program], Architecture.AMD64)
