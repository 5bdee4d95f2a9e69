"""Replacing the operator of a running installation."""

from dataclasses import replace

from conformance.images.oci import Image
from conformance.kube.api import DEPLOYMENT, Kind, Object
from conformance.kube.objects import name_of
from conformance.targets.installed.installation import Installation
from conformance.targets.nvidia.operator_pods import controller_pods
from conformance.targets.setups import NAMESPACE
from conformance.timeline.checks import Check, Finding

_LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases")
_DEPLOYMENT = "gpu-operator"


def swap_operator(operator: Installation, image: Image) -> None:
    """Afterwards the resources have no status, so the next `ready` is the new operator's own word."""
    api, timeline = operator.cluster.api, operator.timeline

    def change(spec: Object) -> None:
        timeline.written(DEPLOYMENT, api.patch(DEPLOYMENT, NAMESPACE, _DEPLOYMENT, {"spec": spec}))

    with timeline.step("Swap in the rebuilt operator"):
        change({"replicas": 0})
        image = replace(image, reference=f"{image.reference}-{image.id[-12:]}")  # nodes would not pull a tag again
        operator.cluster.load_images([image])
        timeline.given(Check("the old operator is gone", lambda state: Finding(not controller_pods(state), "it runs")))
        for lease in api.get(_LEASE, NAMESPACE)["items"]:  # the operator does not release it
            api.delete(_LEASE, NAMESPACE, name_of(lease))
        for resource in operator.resources:
            timeline.written(resource.kind, api.patch(resource.kind, "", f"{resource.name}/status", {"status": None}))
        template = api.get(DEPLOYMENT, NAMESPACE, _DEPLOYMENT)["spec"]["template"]
        template["spec"]["containers"][0]["image"] = image.reference
        change({"replicas": 1, "template": template})
