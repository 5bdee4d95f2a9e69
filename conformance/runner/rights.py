"""The least rights that each profile needs on an existing cluster, and whether an account has them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from conformance.clusters.existing import RECORDS_NAMESPACE
from conformance.errors import UsageError
from conformance.faults.live import DriverWithoutSecret
from conformance.kube.api import RBAC, Api, Object

_WATCH, _PROBE = "list watch", DriverWithoutSecret.NAME
_TARGET = "<target>"


class Rule(NamedTuple):
    namespace: str  # empty for the whole cluster
    group: str
    resources: str
    verbs: str
    name: str = ""

    def in_a_role(self) -> Object:
        rule = {"apiGroups": [self.group], "resources": self.resources.split(), "verbs": self.verbs.split()}
        return rule | ({"resourceNames": [self.name]} if self.name else {})


_READING = (
    Rule("", "", "nodes", _WATCH),
    Rule("", "nvidia.com", "clusterpolicies nvidiadrivers gpuclusters", _WATCH),
    Rule("", "resource.k8s.io", "resourceslices resourceclaims", _WATCH),
    Rule(_TARGET, "", "pods", f"get {_WATCH}"),
    Rule(_TARGET, "", "events", _WATCH),
    Rule(_TARGET, "", "pods/log pods/proxy", "get"),
    Rule(_TARGET, "apps", "daemonsets deployments", _WATCH),
)
_RECORDING = (
    Rule(RECORDS_NAMESPACE, "", "secrets", "list create delete"),
    Rule(RECORDS_NAMESPACE, "coordination.k8s.io", "leases", "get create patch delete"),
)
FOR_TEST_PODS = (
    Rule(RECORDS_NAMESPACE, "", "pods", "list create delete"),
    Rule(RECORDS_NAMESPACE, "", "pods/log", "get"),
    Rule(RECORDS_NAMESPACE, "resource.k8s.io", "resourceclaims", "create delete"),
)
_DISTURBING = (
    Rule("", "", "pods", "list"),  # to see that a node's GPUs are idle before its driver goes
    Rule("", "nvidia.com", "gpuclusters", "get patch"),
    Rule("", "nvidia.com", "nvidiadrivers", "create"),
    Rule("", "nvidia.com", "nvidiadrivers", "delete", _PROBE),
    Rule(_TARGET, "", "pods", "delete"),
    Rule(_TARGET, "", "secrets", "create"),
    Rule(_TARGET, "", "secrets", "delete", _PROBE),
    Rule(_TARGET, "apps", "daemonsets", "get create delete"),
)
RIGHTS = {
    "health": _READING,
    "workloads": (*_READING, *_RECORDING, *FOR_TEST_PODS),
    "deployment": (*_READING, *_RECORDING, *FOR_TEST_PODS, *_DISTURBING),
}


def rules_of(profiles: Iterable[str], namespace: str) -> list[Rule]:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"--namespace {namespace!r} is no namespace; give that of the operator")
    rules = dict.fromkeys(rule for profile in profiles for rule in RIGHTS[profile])
    return [rule._replace(namespace=namespace) if rule.namespace == _TARGET else rule for rule in rules]


def account_with(name: str, rules: list[Rule]) -> list[Object]:
    """The manifests of a ServiceAccount with those rights."""
    account = {"kind": "ServiceAccount", "name": name, "namespace": RECORDS_NAMESPACE}
    objects: list[Object] = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": RECORDS_NAMESPACE}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": RECORDS_NAMESPACE}},
    ]
    for scope in dict.fromkeys(rule.namespace for rule in rules):
        kind, head = "Role" if scope else "ClusterRole", Object(apiVersion=f"{RBAC}/v1")
        metadata = {"name": name} | ({"namespace": scope} if scope else {})
        own = [rule.in_a_role() for rule in rules if rule.namespace == scope]
        binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [account]}
        objects.append(head | {"kind": kind, "metadata": metadata, "rules": own})
        objects.append(head | {"kind": f"{kind}Binding", "metadata": metadata, **binding})
    return objects


def missing_rights(api: Api, rules: Iterable[Rule]) -> Iterator[str]:
    for rule in rules:
        for path in rule.resources.split():
            resource, _, subresource = path.partition("/")
            place = {"namespace": rule.namespace, "group": rule.group, "name": rule.name}
            asked = place | {"resource": resource, "subresource": subresource}
            if verbs := [verb for verb in rule.verbs.split() if not api.allows(asked | {"verb": verb})]:
                yield f"{', '.join(verbs)} {path} in {rule.namespace or 'the whole cluster'}"
