"""Every program that the suite runs, with its pinned version."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

from conformance.programs.architecture import Architecture
from conformance.programs.cache import cached
from conformance.programs.conda import conda_environment
from conformance.programs.debian import debian_packages

KUBERNETES_VERSION = "1.34.3"
GLIBC = 34  # the minor version in our images
_PYTHON = "python==3.12.15"
_CRANE = "crane==0.21.6"


def kubernetes_programs(architecture: Architecture, version: str = KUBERNETES_VERSION) -> Path:
    """A prefix whose `bin` has the control plane, etcd, CoreDNS, the kubelet, runc and the CNI plugins."""
    kubernetes = [f"kubernetes-{part}={version}" for part in ("server", "node", "client")]
    others = ["etcd==3.4.16", "coredns==1.8.4", "runc==1.4.1", "cni-plugins==1.3.0"]
    return conda_environment("kubernetes", [*kubernetes, *others], architecture)


def helm() -> Path:
    return conda_environment("helm", ["kubernetes-helm==4.2.0"]) / "bin/helm"


def kind() -> Path:
    return Path(shutil.which("kind") or conda_environment("kind", ["kubernetes-kind==0.31.0"]) / "bin/kind")


def crane(architecture: Architecture | None = None) -> Path:
    """The crane executable for the host, or for Linux on `architecture`."""
    foreign = None if architecture and architecture.runs_on_host else architecture
    return conda_environment("crane", [_CRANE], foreign) / "bin/crane"


def node_js() -> Path:
    return conda_environment("nodejs", ["nodejs==24.16.0"])


def toolchain(architecture: Architecture) -> Path:
    """A C compiler for Linux on `architecture`, and an old glibc, so that what it builds runs in any image."""
    return conda_environment(
        "toolchain", [f"gcc_impl_{architecture.conda}==15.2.0", f"sysroot_{architecture.conda}==2.28"]
    )


def toolchain_program(architecture: Architecture, name: str) -> Path:
    return toolchain(architecture) / f"bin/{architecture.machine}-conda-linux-gnu-{name}"


def image_glibc(architecture: Architecture) -> Path:
    """A glibc for our images that is new enough for the executables that users build."""
    version = f"2.{GLIBC}"
    prefix = conda_environment("glibc", [f"sysroot_{architecture.conda}=={version}"], architecture, version)
    return prefix / f"{architecture.machine}-conda-linux-gnu/sysroot/lib64"


def stand_in_runtime(architecture: Architecture) -> Path:
    shell = ["bash==5.2.37", "coreutils==9.11", "findutils==4.10.0", "grep==3.12", "sed==4.10"]
    libraries = ["grpcio==1.80.0", "protobuf==6.33.5", "pyyaml==6.0.3"]
    return conda_environment("runtime", [_PYTHON, *libraries, *shell], architecture)


def bytecode_compiler(architecture: Architecture) -> Path:
    """The stand-ins' version of Python, in a build that the host can run."""
    prefix = stand_in_runtime(architecture) if architecture.runs_on_host else conda_environment("python", [_PYTHON])
    return prefix / "bin/python3"


def packaged_containerd(architecture: Architecture) -> Path:
    return debian_packages("containerd", "trixie", ["containerd=1.7.24*"], architecture) / "usr/bin"


def containerd_folder() -> Path:
    """The folder of a containerd for the host that knows CDI, with `ctr` and the runc shim beside it."""
    found = shutil.which("containerd")
    if found and containerd_version(Path(found)) >= (1, 7):
        folder = Path(found).parent
        if (folder / "ctr").exists() and (folder / "containerd-shim-runc-v2").exists():
            return folder
    return packaged_containerd(Architecture.of_host())


def containerd_version(program: Path) -> tuple[int, ...]:
    printed = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    match = re.search(r"\sv?(\d+)\.(\d+)\.(\d+)", printed)
    return tuple(map(int, match.groups())) if match else ()


def iptables_folder() -> Path:
    if found := shutil.which("iptables-restore"):
        return Path(found).parent
    libraries = ["libmnl0=1.0.4*", "libnftnl11=1.2.4*", "libnfnetlink0=1.0.2*", "libnetfilter-conntrack3=1.0.9*"]
    pins = ["iptables=1.8.9*", "libxtables12=1.8.9*", *libraries]
    files = debian_packages("iptables", "bookworm", pins, Architecture.of_host())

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
