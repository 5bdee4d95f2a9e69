from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from conformance.fixtures import (
    CLUSTER_POLICY,
    DRA,
    GPU_CLUSTER,
    NVIDIA_DRIVER,
    Inputs,
    Installation,
    Markers,
    await_reaction,
)
from conformance.scenarios.rows import OPERATOR_BUG, general

POLICY, DRIVER, CLUSTER, EITHER_DRA = (  # only templates are judged, so a taint saves starting the operands
    replace(setup, taint="reserved") for setup in (CLUSTER_POLICY, NVIDIA_DRIVER, GPU_CLUSTER, DRA)
)
APART = ("gdrcopy.imagePullSecrets",)  # v26.7.0 renders no NVIDIADriver with it, which would hide all other fields
at_once = partial(general, judges_install=True, shares=False)


def assert_arrival(operator: Installation, markers: Markers) -> None:
    timeline = operator.timeline
    await_reaction(operator)
    for resource in operator.resources:
        timeline.eventually((~resource.refuses()).named(f"{resource.kind.name} is accepted"), timeline.deadlines.status)
    timeline.given(markers.have_workloads)
    timeline.eventually(markers.arrive, timeline.deadlines.status)


@at_once(
    "spec-arrives",
    cases={
        "cluster-policy": {"setup": POLICY, "left_out": (), "upstream": OPERATOR_BUG(1742)},
        "nvidia-driver": {"setup": DRIVER, "left_out": APART},
        "nvidia-driver-all-secrets": {"setup": DRIVER, "left_out": ()},
        "gpu-cluster": {"setup": CLUSTER, "left_out": ()},
    },
)
def test_spec_reaches_the_pods(operator: Installation, left_out: Sequence[str]) -> None:
    """A marker in each env, label, annotation, toleration, resource and pull-secret field of the CRD MUST reach the
    workloads that the field governs."""
    resource = operator.resources[0]
    markers = Inputs(operator).spec_markers(resource, left_out)
    resource.edit(markers.change)
    assert_arrival(operator, markers)


@at_once(
    "values-arrive",
    cases={
        "cluster-policy": {"setup": POLICY, "left_out": (), "upstream": OPERATOR_BUG(1846)},
        "nvidia-driver": {"setup": DRIVER, "left_out": APART},
        "dra": {"setup": EITHER_DRA, "left_out": APART},
    },
)
def test_values_reach_the_pods(operator: Installation, left_out: Sequence[str]) -> None:
    """A marker in each such value of the chart MUST reach the workloads that the value governs."""
    markers = Inputs(operator).chart_markers(left_out)
    operator.upgrade(markers.change)
    assert_arrival(operator, markers)


@at_once("paths-arrive", setup=POLICY, upstream=OPERATOR_BUG(1697), fields=[("ClusterPolicy", "toolkit", "installDir")])
def test_mounts_follow_the_paths(operator: Installation) -> None:
    """A path on the node, given in a field or in the toolkit's environment, MUST be what the operand mounts."""
    policy = operator.resources[0]
    markers = Inputs(operator).path_markers(policy)
    policy.edit(markers.change)
    assert_arrival(operator, markers)
