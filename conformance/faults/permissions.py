"""A role that has lost a permission."""

from collections.abc import Iterator
from typing import Self

from conformance.errors import Inconclusive
from conformance.faults.fault import Fault
from conformance.faults.patches import without as without
from conformance.faults.undo import undo_revocation
from conformance.kube.api import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, Kind, Object
from conformance.targets.installed.operand import Operand
from conformance.targets.setups import NAMESPACE
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_REVIEW = Kind("SubjectAccessReview", "authorization.k8s.io/v1", "subjectaccessreviews")


class RevokedPermission(Fault, operation="revoke-permission"):
    """Takes a permission from every role of an operand's account. Other accounts with those roles lose it too."""

    @classmethod
    def from_parameters(cls, operand: Operand, verb: str, api_version: str, plural: str) -> Self:
        return cls(operand, verb, Kind(plural, api_version, plural))

    def __init__(self, operand: Operand, verb: str, kind: Kind) -> None:
        self._operand, self._verb, self._kind = operand, verb, kind
        self._accounts = operand.accounts
        self._roles = [role for role, rules in dict(self._bound_roles()).items() if without(rules, verb, kind) != rules]
        if not self._roles:
            raise Inconclusive(f"no role of {operand.title} names {verb} on {kind.plural}")
        steps = [undo_revocation(role, verb, kind) for role in self._roles]
        super().__init__(operand.cluster, operand.timeline, f"{operand.title} may not {verb} {kind.plural}", *steps)
        self.suspends = ("status-truth/*", "no-forbidden/*")  # nor may it grant others what it lacks

    def apply(self) -> Check:
        for role in self._roles:
            rules = self.cluster.api.get(*role)["rules"]
            self.cluster.api.patch(*role, {"rules": without(rules, self._verb, self._kind)})
        return self.is_in_force

    @property
    def is_in_force(self) -> Check:
        request = {"verb": self._verb, "group": self._kind.group, "resource": self._kind.plural, "namespace": NAMESPACE}

        def ask(_: State) -> list[bool]:
            users = [f"system:serviceaccount:{NAMESPACE}:{account}" for account in self._accounts]
            reviews = [{"spec": {"user": user, "resourceAttributes": request}} for user in users]
            return [self.cluster.api.create(_REVIEW, "", review)["status"]["allowed"] for review in reviews]

        source = Source(f"whether {self.title}", ask)

        def look(state: State) -> Finding:
            answers = state.observations[source.name]
            return Finding(answers == [False] * len(self._accounts), f"asked whether it may, the API says {answers}")

        return Check(self.title, look, (source,))

    def _bound_roles(self) -> Iterator[tuple[tuple[Kind, str, str], list[Object]]]:
        api, ours = self._operand.cluster.api, {(NAMESPACE, account) for account in self._accounts}
        for binding in [*api.get(CLUSTER_ROLE_BINDING)["items"], *api.get(ROLE_BINDING, NAMESPACE)["items"]]:
            home = binding["metadata"].get("namespace")
            if any(
                (subject.get("namespace", home), subject["name"]) in ours for subject in binding.get("subjects", [])
            ):
                name = binding["roleRef"]["name"]
                role = (ROLE, NAMESPACE, name) if binding["roleRef"]["kind"] == ROLE.name else (CLUSTER_ROLE, "", name)
                yield role, (api.find(*role) or {}).get("rules") or []
