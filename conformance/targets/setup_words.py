"""The nodes that a setup needs, for a person who wants to make the same."""

from dataclasses import asdict

from conformance.clusters.pools import NodePool
from conformance.targets.setups import Setup


def nodes_in_words(setup: Setup) -> list[str]:
    count = setup.nodes or max(setup.pooled_nodes - setup.spare_nodes, 0)
    traits = [
        f"{setup.gpus} GPU{'s' * (setup.gpus != 1)} each" * (setup.gpus is not None),
        f"the model {setup.gpu_profile}" * bool(setup.gpu_profile),
        f"the taint {setup.taint}:NoSchedule" * bool(setup.taint),
        f"the label {setup.label}" * bool(setup.label),
        "a driver of their own" * setup.host_driver,
    ]
    nodes = f"{count} GPU node{'s' * (count != 1)}" if count else "GPU nodes"
    lines = [
        nodes + (f" with {', '.join(filter(None, traits))}" if any(traits) else ""),
        *map(_pool, setup.pools),
        f"{setup.spare_nodes} more to join later" * bool(setup.spare_nodes),
        "The API of OpenShift" * setup.is_openshift,
        "The CRDs of the Prometheus Operator" * setup.has_prometheus,
    ]
    return list(filter(None, lines))


def _pool(pool: NodePool) -> str:
    usual = asdict(NodePool())
    own = [
        f"{key.replace('_', ' ')} {' '.join(value) if isinstance(value, tuple) else value}"
        for key, value in asdict(pool).items()
        if value != usual[key] and key not in ("count", "system", "version")
    ]
    return ", ".join([f"A pool of {pool.count}: {pool.system} {pool.version}", *own])
