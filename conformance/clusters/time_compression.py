"""An admission policy that shortens the waits of Pods, leaving their DaemonSets as the operator wrote them."""

from conformance.clusters.cluster import minor_version
from conformance.kube.api import Api, Kind

FACTOR = 20
# The floors let a healthy container survive on a busy machine.
MIN_LIVENESS_DELAY = 5
MIN_LIVENESS_PERIOD = 2
MIN_TIMEOUT = 5
MIN_GRACE_PERIOD = 3
QUICK_RESTARTS = {  # for the kubelet
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
    "syncFrequency": "3s",
}
BETA_API = "admissionregistration.k8s.io/v1beta1"
_NAME = "gpu-conformance-time-compression"


def policy_api(kubernetes: str) -> str:
    """The API version of MutatingAdmissionPolicy, or nothing for a Kubernetes that is too old."""
    minor = minor_version(kubernetes)
    return "" if minor < 34 else BETA_API if minor < 36 else BETA_API.removesuffix("beta1")


def compress_time(api: Api, kubernetes: str) -> None:
    policy = Kind("MutatingAdmissionPolicy", policy_api(kubernetes), "mutatingadmissionpolicies")
    binding = Kind("MutatingAdmissionPolicyBinding", policy.api_version, "mutatingadmissionpolicybindings")
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    spec = {
        "matchConstraints": {"resourceRules": [pods]},
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}} for patch in _patches()],
    }
    api.create(policy, "", {"metadata": {"name": _NAME}, "spec": spec})
    api.create(binding, "", {"metadata": {"name": _NAME}, "spec": {"policyName": _NAME}})


def _patches() -> list[str]:
    def delay(probe: str) -> str:
        return f"c.{probe}.?initialDelaySeconds.orValue(0)"

    startup_budget = f"{delay('startupProbe')} + c.startupProbe.periodSeconds * c.startupProbe.failureThreshold"
    changes = {
        # Asked every second, but given as long as before to succeed.
        "startupProbe": {"failureThreshold": startup_budget, "initialDelaySeconds": "0", "periodSeconds": "1"},
        "readinessProbe": {
            "initialDelaySeconds": _shortened(delay("readinessProbe"), 0),
            "periodSeconds": _shortened("c.readinessProbe.periodSeconds", 1),
        },
        "livenessProbe": {
            "initialDelaySeconds": _at_least(f"{delay('livenessProbe')} / {FACTOR}", MIN_LIVENESS_DELAY),
            "periodSeconds": _shortened("c.livenessProbe.periodSeconds", MIN_LIVENESS_PERIOD),
        },
    }
    patches = [
        f"object.spec.containers.transformList(i, c, has(c.{probe}), JSONPatch{{op: 'add', "
        f"path: '/spec/containers/' + string(i) + '/{probe}/{name}', value: {value}}})"
        for probe, fields in changes.items()
        for name, value in (fields | {"timeoutSeconds": _at_least(f"c.{probe}.timeoutSeconds", MIN_TIMEOUT)}).items()
    ]
    grace = _shortened("object.spec.terminationGracePeriodSeconds", MIN_GRACE_PERIOD)
    return [
        " + ".join([*patches, f"[JSONPatch{{op: 'add', path: '/spec/terminationGracePeriodSeconds', value: {grace}}}]"])
    ]


def _shortened(seconds: str, floor: int) -> str:
    return f"({seconds} <= {floor} ? {seconds} : {_at_least(f'{seconds} / {FACTOR}', floor)})"


def _at_least(seconds: str, floor: int) -> str:
    return f"({seconds} < {floor} ? {floor} : {seconds})"
