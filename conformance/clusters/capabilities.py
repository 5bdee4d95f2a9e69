"""What a cluster can do, and the one place that matches that with what a case or an operation needs."""

from collections.abc import Collection, Iterable
from enum import Enum

from conformance.errors import MissingCapability

FIRST_WITH_DRA = 34  # the minor version of Kubernetes


class Capability(Enum):
    """Each has what to say where it is missing."""

    DISPOSABLE = "This needs a cluster of its own; use --provider kind or embedded."
    WRITES = "This changes the cluster; add --allow-disruptive and --node."
    CREATES_PODS = "This creates pods that take GPUs; add --profile workloads."
    MOCK_NODES = "This switches nodes off or changes their mock driver; use a cluster of the suite's own."
    NODE_SHELL = "This cluster cannot run commands on nodes; use --provider kind or embedded."
    REAL_KUBELETS = "This needs containers that really run; use --provider kind or embedded."
    API_PROXY = "This needs a proxy before the target; use --provider simulated."
    SIMULATED_KUBELETS = "This tells pods how to behave; use --provider simulated."
    ANY_PLATFORM = "This needs OpenShift's API, or another runtime or processor; use --provider simulated."
    DRA_API = f"This needs the DRA API of Kubernetes 1.{FIRST_WITH_DRA}; raise --kubernetes."
    MIG = "nvml-mock has no MIG devices; leave out --gpu-backend."
    XID_EVENTS = "nvml-mock cannot send an Xid to a program that only waits for events; leave out --gpu-backend."
    FAILING_CALLS = "nvml-mock cannot fail a chosen call; leave out --gpu-backend."
    HUNG_CALLS = "nvml-mock cannot hang a call; leave out --gpu-backend."
    VERSION_MISMATCH = "nvml-mock cannot report a version mismatch; leave out --gpu-backend."


_NVML_FAULTS = {Capability.XID_EVENTS, Capability.FAILING_CALLS, Capability.HUNG_CALLS, Capability.VERSION_MISMATCH}
_OF_OUR_NVML = {Capability.MIG, *_NVML_FAULTS}
_OF_ANY_OWN_CLUSTER = {Capability.DISPOSABLE, Capability.WRITES, Capability.CREATES_PODS, Capability.MOCK_NODES}

ONLY_SIMULATED = frozenset({Capability.API_PROXY, Capability.SIMULATED_KUBELETS, Capability.ANY_PLATFORM})
OF_SIMULATION = ONLY_SIMULATED | _OF_ANY_OWN_CLUSTER | {Capability.DRA_API, Capability.MIG}


def of_own_cluster(has_nvml_mock: bool, has_dra_api: bool = True) -> frozenset[Capability]:
    return (
        frozenset(Capability)
        - ONLY_SIMULATED
        - (_OF_OUR_NVML if has_nvml_mock else set())
        - (set() if has_dra_api else {Capability.DRA_API})
    )


def require(needs: Iterable[Capability], offered: Collection[Capability]) -> None:
    for need in needs:
        if need not in offered:
            raise MissingCapability(need.value)
