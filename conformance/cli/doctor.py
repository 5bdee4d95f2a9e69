"""`doctor`: can this machine run the suite?"""

import time
from argparse import Namespace

from conformance.clusters.cluster import ClusterShape
from conformance.clusters.embedded.host import cgroup_version, check_host
from conformance.clusters.gpu_profile import GpuProfile
from conformance.errors import Inconclusive
from conformance.programs.cache import cache_root
from conformance.programs.catalog import KUBERNETES_VERSION, containerd_folder, containerd_version, helm
from conformance.reporting.allure_page import allure_program
from conformance.reporting.results import EXIT_INCOMPLETE, printable


def doctor(_: Namespace) -> int:
    check_host()
    from conformance.clusters.embedded.provider import EmbeddedCluster, fetch_programs  # Linux only

    print(f"ok  Linux, root, namespaces and cgroup v{cgroup_version()}")
    fetch_programs(), helm(), allure_program()
    containerd = ".".join(map(str, containerd_version(containerd_folder() / "containerd")))
    print(f"ok  Kubernetes {KUBERNETES_VERSION}, containerd {containerd}, Helm and Allure; the cache is {cache_root()}")
    started = time.monotonic()
    try:
        cluster = EmbeddedCluster(ClusterShape(GpuProfile.load("a100"), gpus_per_node=1))
    except Inconclusive as error:
        for name, log in error.logs.items():
            print(f"--- the end of the log of {name}", *printable(log).splitlines()[-5:], sep="\n")
        print(f"not ok  {printable(str(error))}")
        return EXIT_INCOMPLETE
    seconds = time.monotonic() - started
    cluster.stop()
    print(f"ok  a new cluster ran its first pod in {seconds:.1f} s, with the fake kernel, NVML and time compression")
    return 0
