"""Which pods are the operator's own."""

from conformance.kube.api import POD, Object
from conformance.kube.objects import labels_of
from conformance.timeline.state import State


def controller_pods(state: State) -> list[Object]:
    return [pod for pod in state.ours(POD) if labels_of(pod).get("app") == "gpu-operator"]
