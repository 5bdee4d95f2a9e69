from types import SimpleNamespace

import pytest

from conformance.errors import Inconclusive
from conformance.kube.api import ApiError
from conformance.oracles.nvidia.exports import exports_every_gpu
from conformance.targets.installed.operand import Operand
from conformance.targets.nvidia.controller import OperatorController
from conformance.targets.nvidia.reconcile_latency import ReconcileLatency
from tests.records import state_of
from tests.shapes import (
    EXPORTER,
    counted,
    device,
    dra,
    for_machines,
    litter,
    metrics,
    node,
    operand,
    operated,
    resource_slice,
    taint,
)

REACHING = "error trying to reach service: "
REFUSED = ApiError(503, f"{REACHING}dial tcp 10.0.0.1:9400: connect: connection refused")
BLOCKED = [
    ApiError(503, f"{REACHING}dial tcp 10.0.0.1:9400: i/o timeout"),
    ApiError(503, f"{REACHING}dial tcp 10.0.0.1:9400: connect: no route to host"),
    ApiError(503, f"{REACHING}dial unix /etc/konnectivity.socket: connect: connection refused"),
    ApiError(503, "Service Unavailable"),
    ApiError(502, "Bad Gateway"),
    ApiError(504, "Gateway Timeout"),
    ApiError(500, "error dialing backend: No agent available"),
    ApiError(0, "Read timed out"),
    ApiError(403, "forbidden"),
    ApiError(400, "Client sent an HTTP request to an HTTPS server."),
]
DYNAMIC_MIG = dra(
    resource_slice([device(gpu, "mig", part) for gpu in range(2) for part in "abc"]),
    *operand(EXPORTER, "dcgm-exporter", ["gpu-1"]),
)


def cluster_answering(answer):
    def text(path):
        cluster.paths.append(path)
        if isinstance(answer, Exception):
            raise answer
        return answer

    cluster = SimpleNamespace(
        api=SimpleNamespace(text=text), namespace="gpu-operator", nodes=[], is_own=False, paths=[]
    )
    return cluster


def sampled(objects, cluster, times=1):
    state, check = state_of(*objects), exports_every_gpu(Operand("the exporter", {"app": EXPORTER}, cluster, None))
    for source in check.sources * times:
        state.observations[source.name] = source.read(state)
    return check.look(state)


@pytest.mark.parametrize(
    ("objects", "gpus", "instances"),
    [
        (operated(node()), 8, 0),
        (operated(node({"gpu": 40}, counted(4, 10))), 4, 0),
        (operated(node({"gpu": 8, "hostdev": 8})), 8, 0),
        (operated(node({"gpu": 14}, counted(14, product="A100-MIG-1g.5gb"))), 2, 7),
        (operated(node({"mig-1g.5gb": 14}, counted(2, 0) | counted(14, resource="mig-1g.5gb"))), 2, 7),
        ([*operated(node()), *litter()], 8, 0),
        (DYNAMIC_MIG, 2, 0),
        (for_machines({"GA102GL_A10": 2}), 8, 0),
        (operated(node(), node({}, name="gpu-2", taints=[taint()]), hosts=["gpu-1"]), 8, 0),
    ],
)
def test_every_gpu_needs_series(objects, gpus, instances):
    assert sampled(objects, cluster_answering(metrics(gpus, instances))).holds
    assert not sampled(objects, cluster_answering(metrics(gpus - 1, instances))).holds
    assert not instances or not sampled(objects, cluster_answering(metrics(gpus, instances - 1))).holds


@pytest.mark.parametrize("error", BLOCKED, ids=str)
def test_a_network_that_we_cannot_cross_is_inconclusive_at_once(error):
    cluster = cluster_answering(error)
    with pytest.raises(Inconclusive, match=str(error)):
        sampled(operated(*(node(name=f"gpu-{number}") for number in range(50))), cluster)
    assert len(cluster.paths) <= 8


@pytest.mark.parametrize("answer", ["", "up 1\n", ApiError(500, "no DCGM"), ApiError(503, f"{REACHING}EOF"), REFUSED])
def test_a_broken_exporter_fails(answer):
    finding = sampled(operated(node()), cluster_answering(answer), times=9)
    assert (finding.holds, "gpu-1" in finding.seen) == (False, True)


def test_a_crashing_exporter_fails_even_behind_a_firewall():
    nodes, cluster = [node(), node(name="gpu-2")], cluster_answering(BLOCKED[0])
    crashing = operand(EXPORTER, "dcgm-exporter", ["gpu-2"], ready=False)
    finding = sampled([*operated(*nodes), *crashing], cluster, times=3)
    assert (finding.holds, "CrashLoopBackOff" in finding.seen, len(cluster.paths)) == (False, True, 1)


def test_a_refusal_that_the_kubelets_probe_does_not_meet_is_a_firewalls():
    objects = [*operated(node()), *operand(EXPORTER, "dcgm-exporter", ["gpu-1"], box={"readinessProbe": {}})]
    assert not sampled(objects, cluster_answering(REFUSED)).holds
    with pytest.raises(Inconclusive, match="connection refused"):
        sampled(objects, cluster_answering(REFUSED), times=9)


def test_an_operator_out_of_reach_costs_one_timeout():
    cluster, state = cluster_answering(BLOCKED[0]), state_of(*operated(node()))
    pace = ReconcileLatency(cluster)
    assert ([pace.end_lap(state), pace.reaction_time(state), pace.end_lap(state)], len(cluster.paths)) == ([0] * 3, 1)
    with pytest.raises(Inconclusive, match="i/o timeout"):
        OperatorController(cluster, None).is_idle.sources[0].read(state)
