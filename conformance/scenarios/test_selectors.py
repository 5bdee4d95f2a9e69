from dataclasses import replace

from conformance.fixtures import Installation, Timeline, scenario
from conformance.oracles.selectors import SELECTORS_ARE_DISJOINT, SEVERAL_WORKLOADS_RUN, has_pods_labelled
from conformance.targets.setups import CLUSTER_POLICY, DRA, NVIDIA_DRIVER, OWN_LABEL

UPSTREAM = "kubernetes-sigs/dra-driver-nvidia-gpu#355"


@scenario(
    "selector-overlap",
    cases={
        "cluster-policy": {"setup": CLUSTER_POLICY},
        "nvidia-driver": {"setup": NVIDIA_DRIVER},
        "dra": {"setup": DRA},
    },
    upstream=UPSTREAM,
    profiles=["seeds", "dra"],
)
def test_selectors_keep_to_their_own_pods(timeline: Timeline) -> None:
    """A workload's selector MUST NOT match another's pods, so that `kubectl logs` reaches the component it names."""
    timeline.given(SEVERAL_WORKLOADS_RUN)
    timeline.holds_now(SELECTORS_ARE_DISJOINT)


@scenario(
    "selector-overrides",
    cases={
        "cluster-policy": {"setup": replace(CLUSTER_POLICY, variant="custom-labels")},
        "dra": {"setup": replace(DRA, variant="custom-labels")},
    },
    upstream=UPSTREAM,
    level="advisory",
    profiles=["dra"],
    judges_install=True,
)
def test_selectors_survive_custom_labels(operator: Installation, timeline: Timeline) -> None:
    """With `selectorLabelsOverride` or custom labels, the target SHOULD still work and keep its selectors apart."""
    trouble = ~SELECTORS_ARE_DISJOINT | operator.operator_crash_loops | operator.has_a_workload_refused
    with operator.coming_up():
        timeline.eventually(operator.is_working, timeline.deadlines.install, unless=trouble)
    timeline.given(has_pods_labelled(OWN_LABEL))
    timeline.holds_now(SELECTORS_ARE_DISJOINT)
