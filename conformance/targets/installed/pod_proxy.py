"""Reading a pod's metrics through the API server, and telling a pod that fails from one that we cannot reach."""

import re

from conformance.clusters.cluster import Cluster
from conformance.kube.api import POD, ApiError, Object
from conformance.kube.objects import name_of

_DROPPED_BY_THE_POD = re.compile(r"trying to reach service: .*(connection refused|connection reset|\bEOF\b)")
_OF_THE_TUNNEL = re.compile(r"error dialing backend|no agent available|proxy error|proxyconnect|dial unix", re.I)
_OF_THE_WAY = re.compile(r"trying to reach service|i/o timeout|no route to host")


def metrics_of(cluster: Cluster, pod: Object, port: int) -> str:
    return cluster.api.text(POD.path(cluster.namespace, f"{name_of(pod)}:{port}") + "/proxy/metrics")


def is_out_of_reach(error: ApiError) -> bool:
    """Whether the error says nothing about the pod: it is of the network, of our rights, or of a page behind TLS."""
    if _OF_THE_TUNNEL.search(str(error)):
        return True
    if _DROPPED_BY_THE_POD.search(str(error)):
        return False
    return error.status in (0, 400, 401, 403, 407, 408, 429, 502, 503, 504) or bool(_OF_THE_WAY.search(str(error)))
