"""`doctor`: can this machine run the suite?"""

import time
from argparse import Namespace

from conformance.clusters.cluster import ClusterShape, Provider
from conformance.clusters.gpu_profile import GpuProfile
from conformance.clusters.prerequisites import PREREQUISITES
from conformance.clusters.time_compression import policy_api
from conformance.config.options import SIMULATED, Options
from conformance.config.settings import layers_of
from conformance.errors import Inconclusive, UsageError
from conformance.programs.cache import cache_root
from conformance.programs.catalog import helm
from conformance.reporting.allure_page import allure_program
from conformance.reporting.results import EXIT_USAGE, printable
from conformance.runner.own_environment import provider_for


def doctor(parsed: Namespace) -> int:
    options = Options.of(layers_of(parsed))
    lacking: set[str] = set()
    for name, check, needed_by in PREREQUISITES:
        try:
            print(f"ok      {name}: {check()}")
        except UsageError as problem:
            print(printable(f"{'missing' if needed_by else 'note':<8}{name}: {problem}"))
            lacking.update(needed_by)
    provider = provider_for(options)
    if provider.name in lacking:
        return EXIT_USAGE
    with provider.opened():
        helm(), allure_program()
        print(f"ok      programs: Kubernetes {provider.kubernetes}, Helm and Allure; the cache is {cache_root()}")
        return _try_cluster(provider)


def _try_cluster(provider: Provider) -> int:
    started = time.monotonic()
    try:
        cluster = provider.start(
            ClusterShape(GpuProfile.load("a100"), 1, real_time=not policy_api(provider.kubernetes)), []
        )
    except Inconclusive as error:
        for name, log in error.logs.items():
            print(f"--- the end of the log of {name}", *printable(log).splitlines()[-8:], sep="\n")
        raise
    seconds = time.monotonic() - started
    cluster.stop()
    proof = f"ran its first pod in {seconds:.1f} s, and its mocks work"
    if provider.name == SIMULATED:
        proof = f"had its API and its controllers in {seconds:.1f} s"
    print(f"ok      {provider.name}: a new cluster {proof}")
    return 0
