import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.kube.placement import selects
from conformance.oracles.selectors import overlaps
from tests.records import state_of, stored

labels = st.dictionaries(st.sampled_from("abc"), st.sampled_from("xy"))


def workload(kind, name, selector, labels):
    spec = {"selector": {"matchLabels": selector}, "template": {"metadata": {"labels": labels}}}
    return stored(kind, name, "gpu-operator", spec=spec)


def pod(name, labels, owner=None, namespace="gpu-operator"):
    made = stored("Pod", name, namespace, labels=labels)
    made["metadata"]["ownerReferences"] = [dict(zip(("kind", "name"), owner, strict=True))] if owner else []
    return made


@given(labels, labels)
def test_labels_and_expressions_select_alike(wanted, actual):
    def terms(operator):
        return [{"key": key, "operator": operator, "values": [value]} for key, value in wanted.items()]

    assert selects({"matchLabels": wanted}, actual) == selects({"matchExpressions": terms("In")}, actual)
    for term, opposite in zip(terms("In") + terms("Exists"), terms("NotIn") + terms("DoesNotExist"), strict=True):
        assert selects({"matchExpressions": [term]}, actual) != selects({"matchExpressions": [opposite]}, actual)


def test_an_overlap_is_found_before_any_pod_exists():
    broad = workload("Deployment", "controller", {"chart": "dra"}, {"chart": "dra"})
    narrow = workload("DaemonSet", "plugin", {"part": "plugin"}, {"chart": "dra", "part": "plugin"})
    assert list(overlaps(state_of(broad, narrow))) == [
        "the selector of deploy/controller matches the pods of ds/plugin"
    ]


@pytest.mark.parametrize(
    ("owner", "namespace", "is_foreign"),
    [
        (("ReplicaSet", "controller-abc"), "gpu-operator", False),
        (None, "elsewhere", False),
        (("ReplicaSet", "controller-two-abc"), "gpu-operator", True),
        (("Job", "controller-abc"), "gpu-operator", True),
        (None, "gpu-operator", True),
    ],
)
def test_a_selected_pod_has_to_be_the_workloads_own(owner, namespace, is_foreign):
    controller = workload("Deployment", "controller", {"app": "a"}, {"app": "a"})
    selected = pod("one", {"app": "a", "pod-template-hash": "abc"}, owner, namespace)
    assert bool(list(overlaps(state_of(controller, selected)))) == is_foreign
