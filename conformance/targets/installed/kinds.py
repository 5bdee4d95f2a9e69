"""The kinds of the target's objects that an operation may name."""

from conformance.kube import api
from conformance.kube.api import Kind
from conformance.targets.nvidia.compute_domains import CLAIM_TEMPLATE
from conformance.targets.setups import Feature

_MADE = (
    *(api.DAEMON_SET, api.DEPLOYMENT, api.SERVICE, api.CONFIG_MAP, Kind("ServiceAccount", "v1", "serviceaccounts")),
    *(api.ROLE, api.ROLE_BINDING, api.CLUSTER_ROLE, api.CLUSTER_ROLE_BINDING, CLAIM_TEMPLATE),
    Kind("DeviceClass", "resource.k8s.io/v1", "deviceclasses"),
    Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
    Kind("ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "validatingadmissionpolicies"),
)
KINDS = {kind.name: kind for kind in (*_MADE, *(feature.kind for feature in Feature))}
