import ssl
import stat
from pathlib import Path

import pytest
import urllib3
import yaml

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.provider import EmbeddedProvider
from conformance.clusters.gpu_node import DRIVER_FILES, control_kernel
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.polling import poll
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import POD, SERVICE, ApiError, Kind
from tests.support import host_settings

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("two-nodes")]


@pytest.fixture(scope="module")
def settings_before():
    return host_settings()


@pytest.fixture(scope="module")
def cluster(settings_before):
    cluster = EmbeddedProvider().start(ClusterShape(GpuProfile.load("t4"), gpus_per_node=2, nodes=2))
    yield cluster
    cluster.stop()


def start_pod(cluster, name, node, container=None, **spec):
    """Return a function that runs a shell command in the new pod."""
    containers = [{"name": "main", "image": PAUSE_IMAGE, **(container or {})}]
    spec |= {"nodeName": cluster.nodes[node], "containers": containers}
    cluster.api.create(POD, "default", {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
    poll(name, lambda: cluster.api.get(POD, "default", name)["status"]["phase"] == "Running")
    return lambda script: cluster.api.execute("default", name, "main", ["sh", "-c", script])


def test_a_service_is_reached_by_name_from_another_node(cluster):
    start_pod(cluster, "web", 0, {"command": ["python3", "-m", "http.server", "8000", "-d", "/etc"]})
    service = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8000}]}
    cluster.api.create(SERVICE, "default", {"metadata": {"name": "web"}, "spec": service})
    shell = start_pod(cluster, "client", 1)
    fetch = "python3 -c \"import urllib.request as r; print(r.urlopen('http://web/hostname', timeout=3).read())\""
    assert poll("the page", lambda: "b'web\\n'" in shell(fetch))


def test_the_fake_kernel_is_live_and_belongs_to_one_node(cluster):
    shells = [start_pod(cluster, f"kernel-{node}", node) for node in (0, 1)]
    look = "grep -c '^nvidia ' /proc/modules; ls /sys/module/nvidia /proc/driver/nvidia/version 2>/dev/null | wc -l"
    control_kernel(cluster, cluster.nodes[0], "load")
    assert [shell(look).split() for shell in shells] == [["1", "4"], ["0", "0"]]
    control_kernel(cluster, cluster.nodes[0], "unload")
    assert shells[0](look).split() == ["0", "0"]


def test_a_container_gets_nvml_only_if_the_module_was_loaded_at_its_creation(cluster):
    runtime_class = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")
    cluster.api.create(runtime_class, "", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    node, second_gpu = cluster.nodes[1], {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "1"}]}
    cluster.run(node, ["sh", "-c", f"mkdir /run/nvidia && cp -r /{DRIVER_FILES} /run/nvidia/driver"])
    early = start_pod(cluster, "early", 1, second_gpu, runtimeClassName="nvidia")
    control_kernel(cluster, node, "load")
    late = start_pod(cluster, "late", 1, second_gpu, runtimeClassName="nvidia")
    assert "not found" in early("nvidia-smi -L")
    assert late("nvidia-smi -L").count("NVIDIA T4") == 1
    control_kernel(cluster, node, "unload")


def test_probes_are_shortened_down_to_a_floor(cluster):
    def admitted(delay, period):
        probe = {"exec": {"command": ["true"]}, "initialDelaySeconds": delay, "periodSeconds": period}
        spec = {"containers": [{"name": "main", "image": PAUSE_IMAGE, "livenessProbe": probe}]}
        pod = cluster.api.create(POD, "default", {"metadata": {"name": "probed"}, "spec": spec}, dry_run=True)
        probe = pod["spec"]["containers"][0]["livenessProbe"]
        return probe["initialDelaySeconds"], probe["periodSeconds"], probe["timeoutSeconds"]

    assert admitted(600, 200) == (30, 10, 5)
    assert admitted(15, 10) == (5, 2, 5)


def test_even_a_privileged_pod_has_the_kernels_settings_read_only(cluster):
    shell = start_pod(cluster, "privileged", 0, {"securityContext": {"privileged": True}})
    files = "/proc/sys/vm/swappiness /sys/kernel/mm/transparent_hugepage/enabled"
    assert shell(f"for each in {files}; do test -w $each && echo writable || echo closed; done") == "closed\nclosed\n"


def test_the_api_is_on_loopback_behind_private_credentials(cluster):
    server = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    port = int(server.rpartition(":")[2])
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    assert [each[1] for each in sockets if each[1].endswith(f":{port:04X}") and each[3] == "0A"] == [
        f"0100007F:{port:04X}"
    ]
    assert stat.S_IMODE(cluster.kubeconfig.stat().st_mode) == 0o600
    assert stat.S_IMODE(cluster.kubeconfig.parent.stat().st_mode) == 0o700
    trust = ssl.create_default_context(cafile=cluster.kubeconfig.with_name("ca.pem"))
    assert urllib3.PoolManager(ssl_context=trust).request("GET", f"{server}/api/v1/pods").status == 401


def test_a_refusal_carries_the_apis_reason(cluster):
    with pytest.raises(ApiError, match='pods "absent" not found'):
        cluster.api.get(POD, "default", "absent")


def test_the_host_is_unchanged(cluster, settings_before):
    assert host_settings() == settings_before
