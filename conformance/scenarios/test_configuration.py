from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from conformance.explorer.inputs import chart_markers, every_operand, path_markers, schema_markers
from conformance.fixtures import Installation, Timeline
from conformance.oracles.convergence import await_reaction
from conformance.oracles.markers import Marker, arrive, change_of, have_workloads
from conformance.scenarios.rows import OPERATOR_BUG, general
from conformance.targets.schemas import described_fields, given_fields
from conformance.targets.setups import CLUSTER_POLICY, DRA, GPU_CLUSTER, NVIDIA_DRIVER
from conformance.yaml_files import merged

POLICY, DRIVER, CLUSTER, EITHER_DRA = (  # only templates are judged, so a taint saves starting the operands
    replace(setup, taint="reserved") for setup in (CLUSTER_POLICY, NVIDIA_DRIVER, GPU_CLUSTER, DRA)
)
APART = ("gdrcopy.imagePullSecrets",)  # v26.7.0 renders no NVIDIADriver with it, which would hide all other fields
at_once = partial(general, judges_install=True, shares=False)


def assert_arrival(operator: Installation, markers: Sequence[Marker], among: str = "") -> None:
    timeline = operator.timeline
    await_reaction(operator)
    for resource in operator.resources:
        timeline.eventually((~resource.refuses()).named(f"{resource.kind.name} is accepted"), timeline.deadlines.status)
    timeline.given(have_workloads(markers, among))
    timeline.eventually(arrive(markers, among), timeline.deadlines.status)


@at_once(
    "spec-arrives",
    cases={
        "cluster-policy": {"setup": POLICY, "left_out": (), "upstream": OPERATOR_BUG(1742)},
        "nvidia-driver": {"setup": DRIVER, "left_out": APART},
        "nvidia-driver-all-secrets": {"setup": DRIVER, "left_out": ()},
        "gpu-cluster": {"setup": CLUSTER, "left_out": ()},
    },
)
def test_spec_reaches_the_pods(operator: Installation, timeline: Timeline, left_out: Sequence[str]) -> None:
    """A marker in each env, label, annotation, toleration, resource and pull-secret field of the CRD MUST reach the
    workloads that the field governs."""
    resource = operator.resources[0]
    schema = operator.target.schemas[resource.kind.name]
    markers = [each for each in schema_markers(schema, resource.spec(timeline.state)) if each.name not in left_out]
    resource.edit(merged(every_operand(field for field, _ in described_fields(schema)), change_of(markers)))
    assert_arrival(operator, markers, among=resource.kind.name)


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
    markers = [each for each in chart_markers(operator.target, operator.setup) if each.name not in left_out]
    operands = every_operand(field for field, _ in given_fields(operator.target.default_values))
    operator.upgrade(merged(operands if operator.setup.has_operator else {}, change_of(markers)))
    assert_arrival(operator, markers)


@at_once("paths-arrive", setup=POLICY, upstream=OPERATOR_BUG(1697))
def test_mounts_follow_the_paths(operator: Installation) -> None:
    """A path on the node, given in a field or in the toolkit's environment, MUST be what the operand mounts."""
    policy = operator.resources[0]
    change, markers = path_markers(operator.target.schemas[policy.kind.name])
    policy.edit(change)
    assert_arrival(operator, markers)
