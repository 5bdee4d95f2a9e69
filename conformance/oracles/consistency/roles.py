"""Roles and bindings that grant less than they seem to."""

from collections.abc import Iterator
from itertools import product

from conformance.invariants.invariant import stable_name
from conformance.kube.api import Object
from conformance.oracles.consistency.objects import Objects, are_together, inconsistency, namespace_of
from conformance.oracles.offences import Offence

Right = tuple[str, str, str, str]  # group, resource, verb, and the object's name or nothing
_GROUPS = {
    "": "pods nodes services configmaps secrets namespaces serviceaccounts endpoints persistentvolumeclaims",
    "apps": "daemonsets deployments replicasets statefulsets controllerrevisions",
    "batch": "jobs cronjobs",
    "coordination.k8s.io": "leases",
    "rbac.authorization.k8s.io": "roles rolebindings clusterroles clusterrolebindings",
    "apiextensions.k8s.io": "customresourcedefinitions",
    "node.k8s.io": "runtimeclasses",
    "resource.k8s.io": "resourceclaims resourceclaimtemplates resourceslices deviceclasses",
}
_GROUP_OF = {resource: group for group, resources in _GROUPS.items() for resource in resources.split()}
_CLUSTER_WIDE = {
    *("nodes", "clusterroles", "clusterrolebindings", "customresourcedefinitions"),
    *("runtimeclasses", "resourceslices", "deviceclasses"),
}


def rights_in(role: Object) -> set[Right]:
    return {
        right
        for rule in role.get("rules", [])
        for right in product(
            rule.get("apiGroups", []), rule.get("resources", []), rule.get("verbs", []), rule.get("resourceNames", [""])
        )
    }


def allows(held: set[Right], right: Right) -> bool:
    group, resource, verb, name = right
    return not held.isdisjoint(product((group, "*"), (resource, "*"), (verb, "*"), (name, "")))


def rights_of(objects: Objects, account: str, cluster_wide: bool) -> set[Right]:
    """What a ServiceAccount may do everywhere, or else in its own namespace."""
    held: set[Right] = set()
    for binding in objects.of("ClusterRoleBinding", *([] if cluster_wide else ["RoleBinding"])):
        if any(subject.get("name") == account for subject in _accounts(binding)):
            reference = binding.get("roleRef", {})
            held |= rights_in(objects.find(reference.get("kind", ""), reference.get("name", "")) or {})
    return held


def _accounts(binding: Object) -> list[Object]:
    return [subject for subject in binding.get("subjects", []) if subject.get("kind") == "ServiceAccount"]


def _bindings(objects: Objects) -> Iterator[Offence]:
    namespaces = {namespace_of(found) for found in objects.of("ServiceAccount")}
    for binding in objects.of("RoleBinding", "ClusterRoleBinding"):
        title, reference = f"{binding['kind']} {stable_name(binding)}", binding.get("roleRef", {})
        kind, name = reference.get("kind", ""), reference.get("name", "")
        if not objects.has(kind, name, namespace_of(binding) if kind == "Role" else ""):
            yield inconsistency(f"{title} names a missing role", "its role exists", f"there is no {kind} {name!r}")
        for account in _accounts(binding):
            name, namespace = account.get("name", ""), account.get("namespace") or namespace_of(binding)
            is_ours = namespace in namespaces or objects.find("ServiceAccount", name)  # else, say, Prometheus's
            if not namespace or (is_ours and not objects.has("ServiceAccount", name, namespace)):
                seen = f"there is no ServiceAccount {name!r} in the namespace {namespace!r}"
                yield inconsistency(f"{title} names a missing account", "its subjects exist", seen, name)


def _unbound(objects: Objects) -> Iterator[Offence]:
    bindings = objects.of("RoleBinding", "ClusterRoleBinding")
    for role in objects.of("Role", "ClusterRole"):
        is_bound = any(
            binding.get("subjects")
            and (binding.get("roleRef", {}).get("kind"), binding.get("roleRef", {}).get("name"))
            == (role["kind"], role["metadata"].get("name"))
            and (role["kind"] == "ClusterRole" or are_together(namespace_of(role), namespace_of(binding)))
            for binding in bindings
        )
        if not (is_bound or any("aggregate-to" in key for key in role["metadata"].get("labels", {}))):
            subject = f"{role['kind']} {stable_name(role)} is not bound"
            yield inconsistency(subject, "each role is granted to someone", "no binding gives it to a subject")


def _idle_rules(objects: Objects) -> Iterator[Offence]:
    everywhere = {right[1] for role in objects.of("ClusterRole") for right in rights_in(role)}
    for role in objects.of("Role", "ClusterRole"):
        title, rights = f"{role['kind']} {stable_name(role)}", rights_in(role)
        for group, resource in sorted({right[:2] for right in rights}):
            home = _GROUP_OF.get(resource.partition("/")[0], group)
            is_built_in = group in _GROUPS
            if is_built_in and not any(right[0] in (home, "*") and right[1] == resource for right in rights):
                seen = f"it names {resource} in the group {group!r}, but they are in {home!r}"
                yield inconsistency(f"{title} has a wrong API group", "each rule grants something", seen, resource)
            if role["kind"] == "Role" and is_built_in and resource in _CLUSTER_WIDE - everywhere:
                seen = f"{resource} have no namespace, so only a ClusterRole can grant them"
                yield inconsistency(f"{title} names cluster resources", "each rule grants something", seen, resource)


CHECKS = (_bindings, _unbound, _idle_rules)
