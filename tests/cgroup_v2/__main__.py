"""`make test-cgroup-v2`: the embedded provider on pure cgroup v2, in an emulated machine with no network."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.provider import EmbeddedProvider
from conformance.clusters.gpu_profile import GpuProfile
from conformance.programs.architecture import Architecture
from conformance.programs.cache import cache_root
from conformance.programs.debian import debian_packages
from tests.portable import suite_files

HERE = Path(__file__).parent
QEMU = "qemu-system-x86_64"
PACKAGES = "linux-image-cloud-amd64 systemd dbus kmod iproute2 util-linux mount coreutils dash bash grep sed base-files"
INITS = {"systemd": "init=/lib/systemd/systemd systemd.unit=guest.service", "container": "init=/guest/container"}
UNUSED = ("downloads", "allure", "nodejs", "node-", "layer-node", "debian-node", "image-", "vm-", "tmp")
UNUSED += ("layer-suite", "layer-gpu-operator", "unpacked-", "dockerd")


def copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--archive", "--no-target-directory", source, destination], check=True)


def assemble(root):
    """Return its kernel."""
    EmbeddedProvider().start(ClusterShape(GpuProfile.load("a100"), 1)).stop()  # so that the cache has all it needs
    copy(debian_packages("vm", "bookworm", PACKAGES.split(), Architecture.AMD64, with_dependencies=True), root)
    (kernel,) = root.glob("boot/vmlinuz-*")
    subprocess.run(["chroot", root, "/sbin/depmod", kernel.name.removeprefix("vmlinuz-")], check=True)
    files = suite_files() | {"guest": HERE, "etc/systemd/system/guest.service": HERE / "guest.service"}
    files |= {"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\n", "etc/machine-id": "1" * 32}
    files["etc/hosts"] = "127.0.0.1 localhost\n"
    for path, source in files.items():
        if isinstance(source, str):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(source)
            (root / path).chmod(0o755)
        else:
            copy(source, root / path)
    for entry in cache_root().iterdir():
        if not entry.name.startswith(UNUSED):
            copy(entry, root / entry.relative_to("/"))
    (root / "guest/cache").write_text(str(cache_root()))
    return kernel


def boot(kernel, disk, init):
    """Whether the guest says that all is well."""
    machine = ["-machine", "q35", "-accel", "tcg", "-cpu", "Westmere", "-smp", "2", "-m", "6G"]
    drive = ["-drive", f"file={disk},format=raw,if=none,id=root,snapshot=on", "-device", "nvme,drive=root,serial=1"]
    start = ["-kernel", kernel, "-append", f"root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 mitigations=off {init}"]
    command = [QEMU, *machine, *drive, *start, "-nic", "none", "-nographic", "-no-reboot"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace") as guest:
        lines = [print(line.rstrip(), flush=True) or line for line in guest.stdout]
    return any("guest: all is well" in line for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", choices=INITS, action="append", help="default: both")
    chosen = parser.parse_args().init or INITS
    if not (shutil.which(QEMU) and shutil.which("mke2fs")):
        sys.exit("install qemu-system-x86 and e2fsprogs")
    with tempfile.TemporaryDirectory() as scratch:
        root, disk = Path(scratch, "root"), Path(scratch, "disk")
        kernel = assemble(root)
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "16G"], check=True)
        failed = [name for name in chosen if not boot(kernel, disk, INITS[name])]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


main()
