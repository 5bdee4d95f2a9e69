"""The files and command lines of a node's containerd, kubelet and kube-proxy."""

import json
import secrets
from pathlib import Path
from typing import Any

from conformance.clusters.commands import output_of
from conformance.clusters.embedded.control_config import API_URL
from conformance.clusters.embedded.credentials import Authority, write_private
from conformance.clusters.embedded.plan import GATEWAY, NODE_CONFIG, POD_NETWORK, NodePlan, Service
from conformance.clusters.gpu_node import with_fake_kernel
from conformance.clusters.pools import NodePool
from conformance.clusters.time_compression import QUICK_RESTARTS
from conformance.images.base import PAUSE_IMAGE
from conformance.programs.catalog import containerd_folder

MAY_JOIN = "may-join"
CNI_PLUGINS = "/opt/cni/bin"

NODE_SERVICES = [
    Service("containerd", ["containerd"]),
    Service(
        "kubelet",
        [
            "kubelet",
            f"--config={NODE_CONFIG}/kubelet.json",
            f"--kubeconfig={NODE_CONFIG}/kubelet.conf",
        ],
        after=f"{NODE_CONFIG}/{MAY_JOIN}",
    ),
    Service("kube-proxy", ["kube-proxy", f"--config={NODE_CONFIG}/proxy.json"], after=f"{NODE_CONFIG}/{MAY_JOIN}"),
]


def configure_node(folder: Path, node: NodePlan, authority: Authority, real_time: bool, pool: NodePool) -> None:
    config, spec = folder / "config", default_runtime_spec()
    for part in (folder / "root", config / "logs", config / "cni", config / "etc/containerd"):
        part.mkdir(parents=True)
    credentials = {
        "ca.pem": authority.certificate,
        "kubelet.pem": authority.issue(node.name, addresses=[node.address]),
        "kubelet.conf": authority.kubeconfig(API_URL, f"system:node:{node.name}", "system:nodes"),
        "proxy.conf": authority.kubeconfig(API_URL, "system:kube-proxy", ""),
    }
    for name, content in credentials.items():
        write_private(config / name, content)
    files = {
        "etc/containerd/config.toml": _containerd(),
        "runc.json": json.dumps(with_fake_kernel(spec, inject_driver=False)),
        "nvidia.json": json.dumps(with_fake_kernel(spec, inject_driver=True)),
        "kubelet.json": json.dumps(_kubelet(real_time) | {"registerWithTaints": pool.node_taints}),
        "proxy.json": json.dumps(_PROXY),
        "cni/pods.conflist": json.dumps(_pod_network(node)),
        "etc/machine-id": secrets.token_hex(16),
        "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
        "etc/group": "root:x:0:\n",
        "etc/hosts": f"127.0.0.1 localhost\n{node.address} {node.name}\n",
        "etc/resolv.conf": "",
    }
    for name, text in files.items():
        (config / name).write_text(text)


def default_runtime_spec() -> dict[str, Any]:
    spec: dict[str, Any] = json.loads(output_of([containerd_folder() / "ctr", "oci", "spec"], "`ctr oci spec`"))
    spec["process"].pop("rlimits", None)  # as in containerd's own CRI spec
    spec["mounts"] = [mount for mount in spec["mounts"] if mount["destination"] != "/run"]
    return spec


def _containerd() -> str:
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    handlers = "".join(
        f'[{cri}.containerd.runtimes.{handler}]\nruntime_type = "io.containerd.runc.v2"\n'
        f'base_runtime_spec = "{NODE_CONFIG}/{handler}.json"\n'
        for handler in ("runc", "nvidia")
    )
    return f"""version = 2
[{cri}]
sandbox_image = "{PAUSE_IMAGE}"
enable_cdi = true
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[{cri}.cni]
bin_dir = "{CNI_PLUGINS}"
conf_dir = "{NODE_CONFIG}/cni"
{handlers}"""


def _kubelet(real_time: bool) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": f"{NODE_CONFIG}/ca.pem"},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "tlsCertFile": f"{NODE_CONFIG}/kubelet.pem",
        "tlsPrivateKeyFile": f"{NODE_CONFIG}/kubelet.pem",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "cgroupfs",
        "clusterDNS": [GATEWAY],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "oomScoreAdj": 0,
        "failSwapOn": False,
        "failCgroupV1": False,
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
        **({} if real_time else QUICK_RESTARTS),
    }


_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "clientConnection": {"kubeconfig": f"{NODE_CONFIG}/proxy.conf"},
    "mode": "iptables",
    "clusterCIDR": POD_NETWORK,
    "oomScoreAdj": 0,
    # Anything but zero would make it write the host's connection tracking settings.
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}


def _pod_network(node: NodePlan) -> dict[str, Any]:
    addresses = {"type": "host-local", "ranges": [[{"subnet": node.pod_network}]], "routes": [{"dst": "0.0.0.0/0"}]}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
