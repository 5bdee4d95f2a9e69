from dataclasses import replace

from conformance.fixtures import (
    CLUSTER_POLICY,
    DAEMON_SET,
    DEPLOYMENT,
    DRA,
    NVIDIA_DRIVER,
    Check,
    Finding,
    Health,
    Installation,
    State,
    Timeline,
    scenario,
)
from conformance.scenarios.rows import REAL

UPSTREAM = "kubernetes-sigs/dra-driver-nvidia-gpu#355"


def has_pods_labelled(key: str) -> Check:
    def look(state: State) -> Finding:
        workloads = [*state.ours(DEPLOYMENT), *state.ours(DAEMON_SET)]
        found = any(key in workload["spec"]["template"]["metadata"].get("labels", {}) for workload in workloads)
        return Finding(found, f"{'some' if found else 'no'} pod template has it")

    return Check(f"the custom label {key} reaches some pods", look)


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
def test_selectors_keep_to_their_own_pods(operator: Installation, timeline: Timeline) -> None:
    """A workload's selector MUST NOT match another's pods, so that `kubectl logs` reaches the component it names."""
    health = Health(operator)
    timeline.given(health.has_running_workloads(at_least=2))
    timeline.holds_now(health.selectors_are_disjoint)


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
    requires=REAL,
)
def test_selectors_survive_custom_labels(operator: Installation, timeline: Timeline) -> None:
    """With `selectorLabelsOverride` or custom labels, the target SHOULD still work and keep its selectors apart."""
    health = Health(operator)
    trouble = ~health.selectors_are_disjoint | operator.operator_crash_loops | operator.has_a_workload_refused
    with operator.coming_up():
        timeline.eventually(operator.is_working, timeline.deadlines.install, unless=trouble)
    timeline.given(has_pods_labelled("team"))
    timeline.holds_now(health.selectors_are_disjoint)
