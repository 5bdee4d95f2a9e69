from dataclasses import replace

from conformance.fixtures import Installation, Timeline
from conformance.scenarios.rows import OPERATOR_BUG, general
from conformance.targets.convergence import await_reaction
from conformance.targets.inputs import chart_markers, every_operand, path_markers, schema_markers
from conformance.targets.markers import arrive, change_of, have_workloads
from conformance.targets.schemas import described_fields, given_fields
from conformance.targets.setups import CLUSTER_POLICY, DRA, GPU_CLUSTER, NVIDIA_DRIVER, Setup
from conformance.yaml_files import merged


def without_pods(setup: Setup) -> Setup:
    """Only templates are judged here, so a taint saves the time of starting the operands."""
    return replace(setup, taint="reserved")


@general(
    "spec-arrives",
    cases={
        "cluster-policy": {"setup": without_pods(CLUSTER_POLICY), "left_out": "", "upstream": OPERATOR_BUG(1742)},
        "nvidia-driver": {
            "setup": without_pods(NVIDIA_DRIVER),
            "left_out": "gdrcopy",
        },  # a refusal would hide all other fields
        "nvidia-driver-with-gdrcopy": {"setup": without_pods(NVIDIA_DRIVER), "left_out": ""},
        "gpu-cluster": {"setup": without_pods(GPU_CLUSTER), "left_out": ""},
    },
    judges_install=True,
    shares=False,
)
def test_spec_reaches_the_pods(operator: Installation, timeline: Timeline, left_out: str) -> None:
    """A marker in each env, label, annotation, toleration, resource and pull-secret field of the CRD MUST reach the
    workloads that the field governs."""
    resource = operator.resources[0]
    schema = operator.target.schemas[resource.kind.name]
    markers = [each for each in schema_markers(schema, resource.spec(timeline.state)) if each.field[0] != left_out]
    resource.edit(merged(every_operand(field for field, _ in described_fields(schema)), change_of(markers)))
    await_reaction(operator)
    timeline.eventually(~resource.refuses(), timeline.deadlines.status)
    timeline.given(have_workloads(markers, among=resource.kind.name))
    timeline.eventually(arrive(markers, among=resource.kind.name), timeline.deadlines.status)


@general(
    "values-arrive",
    cases={
        "cluster-policy": {"setup": without_pods(CLUSTER_POLICY), "upstream": OPERATOR_BUG(1846)},
        "nvidia-driver": {"setup": without_pods(NVIDIA_DRIVER)},
        "dra": {"setup": without_pods(DRA)},
    },
    judges_install=True,
    shares=False,
)
def test_values_reach_the_pods(operator: Installation, timeline: Timeline) -> None:
    """A marker in each such value of the chart MUST reach the workloads that the value governs."""
    markers = chart_markers(operator.target, operator.setup)
    operands = every_operand(field for field, _ in given_fields(operator.target.default_values))
    operator.upgrade(merged(operands if operator.setup.has_operator else {}, change_of(markers)))
    await_reaction(operator)
    timeline.given(have_workloads(markers))
    timeline.eventually(arrive(markers), timeline.deadlines.status)


@general(
    "paths-arrive", setup=without_pods(CLUSTER_POLICY), upstream=OPERATOR_BUG(1697), judges_install=True, shares=False
)
def test_mounts_follow_the_paths(operator: Installation, timeline: Timeline) -> None:
    """A path on the node, given in a field or in the toolkit's environment, MUST be what the operand mounts."""
    policy = operator.resources[0]
    change, markers = path_markers(operator.target.schemas[policy.kind.name])
    policy.edit(change)
    await_reaction(operator)
    timeline.given(have_workloads(markers))
    timeline.eventually(arrive(markers), timeline.deadlines.status)
