"""`rbac`: the least that each way of running on an existing cluster needs."""

import json
import re
from argparse import Namespace

import yaml

from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.errors import UsageError
from conformance.faults.live import DriverWithoutSecret
from conformance.kube.api import RBAC, Object

_WATCH = ["list", "watch"]
_PROBE = [DriverWithoutSecret.NAME]


def _rule(group: str, resources: str, verbs: list[str], names: list[str] | None = None) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs} | (
        {"resourceNames": names} if names else {}
    )


_READING = {  # by where they apply
    "cluster": [
        _rule("", "nodes", _WATCH),
        _rule("nvidia.com", "clusterpolicies nvidiadrivers gpuclusters", _WATCH),
        _rule("resource.k8s.io", "resourceslices resourceclaims", _WATCH),
    ],
    "target": [
        _rule("", "pods", ["get", *_WATCH]),
        _rule("", "events", _WATCH),
        _rule("", "pods/log pods/proxy", ["get"]),
        _rule("apps", "daemonsets deployments", _WATCH),
    ],
}
_DISTURBING = {
    "cluster": [
        _rule("nvidia.com", "gpuclusters", ["get", "patch"]),
        _rule("nvidia.com", "nvidiadrivers", ["create"]),
        _rule("nvidia.com", "nvidiadrivers", ["delete"], _PROBE),
    ],
    "target": [
        _rule("", "pods", ["delete"]),
        _rule("", "pods/exec", ["get", "create"]),
        _rule("", "secrets", ["create"]),
        _rule("", "secrets", ["delete"], _PROBE),
        _rule("apps", "daemonsets", ["get", "create", "delete"]),
    ],
    "records": [
        _rule("", "secrets", ["list", "create", "delete"]),
        _rule("coordination.k8s.io", "leases", ["get", "create", "patch", "delete"]),
    ],
}


def rbac(parsed: Namespace) -> int:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", parsed.namespace):
        raise UsageError(f"--namespace {parsed.namespace!r} is no namespace; give that of the operator")
    unaliased = json.loads(json.dumps(manifests(parsed.profile, parsed.namespace)))
    print(yaml.safe_dump_all(unaliased, sort_keys=False), end="")
    return 0


def manifests(profile: str, namespace: str) -> list[Object]:
    name = f"gpu-conformance-{profile}"
    account = {"kind": "ServiceAccount", "name": name, "namespace": RECORDS_NAMESPACE}
    objects: list[Object] = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": RECORDS_NAMESPACE}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": RECORDS_NAMESPACE}},
    ]
    for place, scope in {"cluster": "", "target": namespace, "records": RECORDS_NAMESPACE}.items():
        rules = [*_READING.get(place, []), *(_DISTURBING[place] if profile == "deployment" else [])]
        kind, head = "Role" if scope else "ClusterRole", Object(apiVersion=f"{RBAC}/v1")
        metadata = {"name": name} | ({"namespace": scope} if scope else {})
        binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [account]}
        if rules:
            objects.append(head | {"kind": kind, "metadata": metadata, "rules": rules})
            objects.append(head | {"kind": f"{kind}Binding", "metadata": metadata, **binding})
    return objects
