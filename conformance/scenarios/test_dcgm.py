from collections.abc import Callable
from dataclasses import replace

from conformance.faults import DeletedPod, DriverRestart, Fault, GpusVanish, KilledContainer, ModuleUnloaded
from conformance.fixtures import (
    CLUSTER_POLICY,
    GPU_CLUSTER,
    Installation,
    Timeline,
    restart_seconds,
    scenario,
    stays_up,
)
from conformance.scenarios.rows import REAL

UPSTREAM = "NVIDIA/gpu-operator#2854"


@scenario("dcgm-init-gate", setup=CLUSTER_POLICY, upstream=UPSTREAM, profiles=["seeds"], requires=REAL)
def test_dcgm_waits_for_the_module(operator: Installation, timeline: Timeline) -> None:
    """While the nvidia module is unloaded, new hostengine and exporter pods MUST NOT start, even though
    toolkit-ready survives; afterwards their series MUST return."""
    hostengine, exporter = operator.hostengine, operator.exporter
    gated = hostengine.starts_no_new_pod() & exporter.starts_no_new_pod()
    with DriverRestart(operator), timeline.throughout(gated), DeletedPod(hostengine), DeletedPod(exporter):
        timeline.consistently(gated, timeline.deadlines.gate)
        timeline.given(operator.toolkit_is_marked_ready)
    timeline.eventually(exporter.exports_all_gpus, timeline.deadlines.rollout)


def assert_deaf_hostengine_is_restarted(operator: Installation, timeline: Timeline, cause: Fault) -> None:
    hostengine, exporter = operator.hostengine, operator.exporter
    with cause, KilledContainer(hostengine):
        timeline.given(hostengine.sees_no_gpus)
        timeline.eventually(hostengine.is_restarted(), restart_seconds(hostengine))
        timeline.eventually(hostengine.is_restarted().named("it is restarted again"), restart_seconds(hostengine))
    timeline.eventually(hostengine.sees_all_gpus, restart_seconds(hostengine))
    timeline.eventually(exporter.exports_all_gpus, timeline.deadlines.rollout + restart_seconds(exporter))
    timeline.eventually(hostengine.is_running & exporter.is_running, timeline.deadlines.rollout)
    stays_up(hostengine, exporter)


@scenario(
    "dcgm-hostengine-restart",
    setup=CLUSTER_POLICY,
    cases={"module-unloaded": {"cause": ModuleUnloaded}, "gpus-vanish": {"cause": GpusVanish}},
    upstream=UPSTREAM,
    profiles=["seeds"],
    requires=REAL,
)
def test_deaf_hostengine_is_restarted(
    operator: Installation, timeline: Timeline, cause: Callable[[Installation], Fault]
) -> None:
    """A hostengine that sees no GPUs MUST be restarted again and again until they appear, and then stay up, with
    the exporter reconnected."""
    assert_deaf_hostengine_is_restarted(operator, timeline, cause(operator))


@scenario(
    "dcgm-dra-hostengine-restart",
    setup=replace(GPU_CLUSTER, hostengine=True),
    upstream=UPSTREAM,
    level="advisory",
    requires=REAL,
)
def test_deaf_dra_hostengine_is_restarted(operator: Installation, timeline: Timeline) -> None:
    """GPUCluster's hostengine SHOULD be restarted in the same way while it sees no GPUs."""
    assert_deaf_hostengine_is_restarted(operator, timeline, GpusVanish(operator))


@scenario(
    "dcgm-healthy-stable",
    cases={
        "one-gpu": {"setup": replace(CLUSTER_POLICY, gpus=1)},
        "eight-gpus": {"setup": replace(CLUSTER_POLICY, gpus=8)},
    },
    upstream=UPSTREAM,
    profiles=["seeds"],
    requires=REAL,
)
def test_healthy_dcgm_is_left_alone(operator: Installation, timeline: Timeline) -> None:
    """A hostengine that sees its GPUs, be it one or eight, MUST NOT be restarted, nor its exporter."""
    stays_up(operator.hostengine, operator.exporter)
    timeline.eventually(operator.hostengine.sees_all_gpus & operator.exporter.exports_all_gpus)
