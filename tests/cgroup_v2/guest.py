"""Inside the emulated machine: a pod's limits are in force, and `kill -9` of the cluster's owner leaves nothing."""

import multiprocessing
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from conformance.clusters.claims import PREFIX
from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.host import cgroup_version, check_host
from conformance.clusters.embedded.provider import EmbeddedProvider
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.polling import poll
from conformance.errors import Inconclusive
from conformance.images.base import PAUSE_IMAGE
from conformance.kube.api import POD
from conformance.kube.objects import container_statuses, has_ended

SCRIPT = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max; exec python3 -c 'b\"x\" * 2**28'"
LIMITS = {"memory": "96Mi", "cpu": "500m"}


def own_a_cluster(report):
    check_host()
    try:
        cluster = EmbeddedProvider().start(ClusterShape(GpuProfile.load("a100"), 1))
    except Inconclusive as error:
        for name, log in error.logs.items():
            print(f"--- {name}", *log.splitlines()[-12:], sep="\n")
        raise
    container = {"name": "main", "image": PAUSE_IMAGE, "command": ["sh", "-c", SCRIPT], "resources": {"limits": LIMITS}}
    spec = {"containers": [container], "restartPolicy": "Never", "automountServiceAccountToken": False}
    cluster.api.create(POD, "default", {"metadata": {"name": "limited"}, "spec": spec})
    cluster.await_start("the pod", lambda: has_ended(cluster.api.get(POD, "default", "limited")))
    (status,) = container_statuses(cluster.api.get(POD, "default", "limited"))
    report.send((cluster.api.text(POD.path("default", "limited") + "/log").split(), status["state"]["terminated"]))
    signal.pause()


def leftovers():
    names = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            names += (process / "cmdline").read_text().split("\0")[:4]
    programs = [name for name in names if any(part in name for part in ("kube", "etcd", "containerd", "keeper"))]
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if PREFIX in line]
    folders = [*Path("/tmp").glob(f"{PREFIX}*"), *Path("/sys/fs/cgroup").rglob(f"{PREFIX}*")]
    return [*programs, *mounts, *folders, *Path("/sys/fs/cgroup").rglob("run-*.scope")]


def main():
    os.environ["GPU_CONFORMANCE_CACHE"] = Path("/guest/cache").read_text()
    started, (ours, theirs) = time.monotonic(), multiprocessing.Pipe()
    assert (cgroup_version(), Path("/proc/self/cgroup").read_text().count("\n")) == (2, 1)
    owner = multiprocessing.Process(target=own_a_cluster, args=(theirs,))
    owner.start()
    theirs.close()
    printed, ending = ours.recv()
    print(f"guest: after {time.monotonic() - started:.0f} s the pod read {printed}, and ended as {ending['reason']}")
    assert (printed, ending["exitCode"]) == ([str(96 * 2**20), "50000", "100000"], 137)
    assert leftovers()
    os.kill(owner.pid, signal.SIGKILL)
    with suppress(Inconclusive):
        poll("the cluster to go", lambda: not leftovers())
    assert leftovers() == []
    print("guest: all is well", flush=True)


main()
