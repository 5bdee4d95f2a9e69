"""Every program that the suite runs, with its pinned version."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from conformance.programs.cache import cached
from conformance.programs.conda import conda_environment
from conformance.programs.debian import debian_packages

KUBERNETES_VERSION = "1.34.3"
_CONDA_ARCHITECTURE = "aarch64" if platform.machine() == "aarch64" else "64"


def kubernetes_programs() -> Path:
    """A prefix whose `bin` has the control plane, etcd, CoreDNS, the kubelet, runc and the CNI plugins."""
    kubernetes = [f"kubernetes-{part}=={KUBERNETES_VERSION}" for part in ("server", "node", "client")]
    return conda_environment(
        "kubernetes", [*kubernetes, "etcd==3.4.16", "coredns==1.8.4", "runc==1.4.1", "cni-plugins==1.3.0"]
    )


def helm() -> Path:
    return conda_environment("helm", ["kubernetes-helm==4.2.0"]) / "bin/helm"


def node_js() -> Path:
    return conda_environment("nodejs", ["nodejs==24.16.0"])


def toolchain() -> Path:
    """A C compiler and an old glibc, so that what it builds runs in any image."""
    specs = [f"gcc_impl_linux-{_CONDA_ARCHITECTURE}==14.4.0", f"sysroot_linux-{_CONDA_ARCHITECTURE}==2.28"]
    return conda_environment("toolchain", specs)


def toolchain_program(name: str) -> Path:
    return toolchain() / f"bin/{platform.machine()}-conda-linux-gnu-{name}"


def stand_in_runtime() -> Path:
    shell = ["bash==5.2.37", "coreutils==9.11", "grep==3.12", "sed==4.10"]
    return conda_environment("runtime", ["python==3.12.15", "grpcio==1.80.0", "protobuf==6.33.5", *shell])


def containerd_folder() -> Path:
    """The folder of a containerd that knows CDI, with `ctr` and the runc shim beside it."""
    found = shutil.which("containerd")
    if found and containerd_version(Path(found)) >= (1, 7):
        folder = Path(found).parent
        if (folder / "ctr").exists() and (folder / "containerd-shim-runc-v2").exists():
            return folder
    return debian_packages("containerd", "trixie", ["containerd=1.7.24*"]) / "usr/bin"


def containerd_version(program: Path) -> tuple[int, ...]:
    printed = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    match = re.search(r"\sv?(\d+)\.(\d+)\.(\d+)", printed)
    return tuple(map(int, match.groups())) if match else ()


def iptables_folder() -> Path:
    if found := shutil.which("iptables-restore"):
        return Path(found).parent
    libraries = ["libmnl0=1.0.4*", "libnftnl11=1.2.4*", "libnfnetlink0=1.0.2*", "libnetfilter-conntrack3=1.0.9*"]
    files = debian_packages("iptables", "bookworm", ["iptables=1.8.9*", "libxtables12=1.8.9*", *libraries])

    def write_launchers(folder: Path) -> None:
        (folder / "files").symlink_to(files)
        library = f'"${{0%/*}}/files/usr/lib/{platform.machine()}-linux-gnu"'
        for suffix in ("", "-save", "-restore"):
            launcher = folder / f"iptables{suffix}"
            launcher.write_text(
                f"#!/bin/sh\nexport LD_LIBRARY_PATH={library} XTABLES_LIBDIR={library}/xtables\n"
                f'exec "${{0%/*}}/files/usr/sbin/iptables-nft{suffix}" "$@"\n'
            )
            launcher.chmod(0o755)

    return cached("iptables-launchers", [str(files)], write_launchers)
