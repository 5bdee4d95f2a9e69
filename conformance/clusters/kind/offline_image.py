"""A node image for kind that is assembled from packages, for sites that cannot pull the stock one."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from conformance.clusters.embedded.node_config import default_runtime_spec
from conformance.clusters.embedded.plan import KUBELET_SYSCTLS
from conformance.data import data_path
from conformance.images.archives import write_archive
from conformance.images.oci import REPOSITORY, Image, Layer, assembled, layer
from conformance.programs.architecture import Architecture
from conformance.programs.cache import announce, cached, fingerprint
from conformance.programs.catalog import kubernetes_programs, packaged_containerd
from conformance.programs.debian import debian_packages

_SMALL_SYSTEM = ["iptables=1.8.9*", "dash=0.5.12*", "coreutils=9.1*"]
_NODE_SYSTEM = [
    *_SMALL_SYSTEM,
    *("systemd=252*", "bash=5.2*", "util-linux=2.38*", "iproute2=6.1*", "procps=2:4.0*", "jq=1.6*", "tar=1.34*"),
    *("grep=3.8*", "sed=4.9*", "findutils=4.9*"),
]
_KUBERNETES = "kubeadm kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler kube-proxy coredns"
_CONTAINERD = ("containerd", "containerd-shim-runc-v2", "ctr")
_UNUSED = shutil.ignore_patterns("doc", "man", "info", "locale", "gconv", "perl*", "*-generators", "*.wants")
_PATH = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/kind/programs"}
_IPTABLES = {
    f"usr/sbin/ip{v}tables{tool}": "xtables-nft-multi" for v in ("", "6") for tool in ("", "-save", "-restore")
}


def offline_reference(architecture: Architecture, kubernetes: str) -> str:
    """Known without fetching anything, so that an image that `docker load` brought in is found."""
    recipe = fingerprint([data_path("clusters/kind/offline"), Path(__file__)])
    return f"{REPOSITORY}/node:{kubernetes}-{architecture.oci}-{recipe}"


def offline_image(architecture: Architecture, kubernetes: str) -> Image:
    reference = offline_reference(architecture, kubernetes)
    root = cached("node", [reference], lambda folder: _assemble_node(folder, architecture, kubernetes))
    files = layer("node", {".": root}, key=[root.name])
    return assembled(reference, architecture, [files], ["/kind/bin/boot"], _PATH | {"container": "docker"})


def _assemble_node(root: Path, architecture: Architecture, kubernetes: str) -> None:
    conda = kubernetes_programs(architecture, kubernetes)
    etcd = debian_packages("etcd", "trixie", ["etcd-server=3.5.16*"], architecture) / "usr/bin/etcd"
    links = {f"usr/bin/{name}": f"/kind/programs/{name}" for name in ("kubeadm", "kubectl")}
    links["etc/systemd/system/default.target"] = "multi-user.target"
    links["etc/systemd/system/systemd-journald-audit.socket"] = "/dev/null"  # the host's audit log is not ours
    links["etc/systemd/system/sysinit.target.wants/systemd-journald.service"] = (
        "/lib/systemd/system/systemd-journald.service"
    )
    _add_system(root, "node", _NODE_SYSTEM, architecture, links)
    announce("assembling the offline node image")
    for folder in ("kind/programs", "opt/cni/bin", "etc/cni/net.d", "etc/kubernetes/manifests", "var/log", "root"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    copies = {
        "kind/programs": [etcd, *(conda / "bin" / name for name in _KUBERNETES.split())],
        "usr/bin": [conda / "bin/runc", *(packaged_containerd(architecture) / name for name in _CONTAINERD)],
        f"usr/lib/{architecture.machine}-linux-gnu": [conda / "lib/libseccomp.so.2"],  # Debian's is too old for runc
        "opt/cni/bin": [conda / "lib/cni" / name for name in ("ptp", "host-local", "loopback")],
    }
    for folder, programs in copies.items():
        for program in programs:
            shutil.copy(program, root / folder)
    (server,) = conda.glob("conda-meta/kubernetes-server-*.json")
    (root / "kind/version").write_text("v" + server.name.split("-")[2])
    (root / "kind/kubelet-sysctls").write_text("".join(f"{name} {value}\n" for name, value in KUBELET_SYSCTLS.items()))
    (root / "etc/containerd/cri-base.json").write_text(_runtime_spec())
    shared = [_control_plane_layer(architecture)]
    entrypoints = {"control-plane": ["coredns"], "sandbox": ["sleep", "infinity"]}
    with (root / "kind/images.tar").open("wb") as archive:
        images = [
            assembled(f"{REPOSITORY}/{name}:1", architecture, shared, run, _PATH) for name, run in entrypoints.items()
        ]
        write_archive(images, archive)


def _runtime_spec() -> str:
    """The control plane's image is nearly empty: its containers get their programs from the node."""
    spec = default_runtime_spec()
    programs = "/kind/programs"
    spec["mounts"].append({"destination": programs, "type": "bind", "source": programs, "options": ["rbind", "ro"]})
    return json.dumps(spec)


def _control_plane_layer(architecture: Architecture) -> Layer:
    def assemble(root: Path) -> None:
        links = {"usr/local/bin/kube-proxy": "/kind/programs/kube-proxy"}
        _add_system(root, "control-plane", _SMALL_SYSTEM, architecture, links)

    root = cached("control-plane", [offline_reference(architecture, "")], assemble)
    return layer("control-plane", {".": root}, key=[root.name])


def _add_system(root: Path, name: str, pins: list[str], architecture: Architecture, links: Mapping[str, str]) -> None:
    """Debian's files and ours, plus what the packages' own scripts would have made."""
    packages = debian_packages(f"{name}-system", "bookworm", pins, architecture, with_dependencies=True)
    for source in (packages, data_path(f"clusters/kind/offline/{name}")):
        shutil.copytree(source, root, symlinks=True, ignore=_UNUSED, dirs_exist_ok=True)
    for link, target in {**_IPTABLES, "var/run": "../run", **links}.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(root / link, ignore_errors=True)
        (root / link).symlink_to(target)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/os-release").write_text("ID=debian\n")
