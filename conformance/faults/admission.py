"""An API that refuses one component's writes. An admission policy does it, so no proxy is needed."""

import json
import secrets
from typing import Self

from conformance.errors import Inconclusive
from conformance.faults.fault import Fault
from conformance.faults.undo import delete_object
from conformance.kube.api import CONFIG_MAP, DAEMON_SET, ApiError, Kind, Object
from conformance.kube.metrics import samples
from conformance.targets.installed.operand import Operand
from conformance.targets.setups import NAMESPACE
from conformance.timeline.checks import Check, Finding, Source
from conformance.timeline.state import State

_POLICY = Kind("ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
_BINDING = Kind("ValidatingAdmissionPolicyBinding", _POLICY.api_version, "validatingadmissionpolicybindings")
_CANARY = CONFIG_MAP


class RefusedWrites(Fault, operation="refuse-writes"):
    """The API refuses an operand its writes to one kind."""

    suspends = ("status-truth/*",)

    @classmethod
    def from_parameters(cls, operand: Operand, api_version: str, plural: str) -> Self:
        return cls(operand, Kind(plural, api_version, plural))

    def __init__(self, operand: Operand, kind: Kind, which: str = "", condition: str = "true") -> None:
        """`condition` narrows the writes, in CEL, and `which` says so in words."""
        self._condition = condition
        self._operand, self._kind, self._name = operand, kind, f"refused-writes-{secrets.token_hex(4)}"
        title = f"the API refuses {operand.title} its writes to {kind.plural} {which}".strip()
        steps = [delete_object(kind, "", self._name) for kind in (_BINDING, _POLICY)]
        super().__init__(operand.cluster, operand.timeline, title, *steps)
        self._canaries = 0

    def apply(self) -> Check:
        api, metadata = self.cluster.api, {"metadata": {"name": self._name}}
        api.create(_POLICY, "", metadata | {"spec": self._policy()})
        api.create(_BINDING, "", metadata | {"spec": {"policyName": self._name, "validationActions": ["Deny"]}})

        def try_canary(_: State) -> bool:
            try:
                api.create(_CANARY, NAMESPACE, metadata, dry_run=True)
            except ApiError as error:
                self._canaries += error.status == 403
            return self._canaries > 0

        source = Source(self._name, try_canary)
        return Check("the policy is in force", lambda state: Finding(state.observations[source.name], "no"), (source,))

    def attempts(self) -> int:
        """How many writes it has refused, by the API server's own count."""
        try:
            checks = samples(self.cluster.api.text("/metrics"), "apiserver_validating_admission_policy_check_total")
        except ApiError as error:  # the timeline would record it and go on, and no count looks like no attempt
            raise Inconclusive(f"the refused writes cannot be counted: {error}") from error
        if not (counts := [check.value for check in checks if check.labels.get("policy") == self._name]):
            raise Inconclusive("the API server does not count what its admission policies refuse")
        return round(sum(counts)) - self._canaries

    def is_tried_again(self) -> Check:
        return self._counted("tries to write", least=1, most=float("inf"))

    def is_tried_at_most(self, times: float) -> Check:
        return self._counted(f"backs off, to at most {times:.0f} more attempts", least=0, most=times)

    def _counted(self, expected: str, least: float, most: float) -> Check:
        before = self.attempts()
        source = Source(f"the count of {self._name}", lambda _: self.attempts())

        def look(state: State) -> Finding:
            more = state.observations[source.name] - before
            return Finding(least <= more <= most, f"{more} attempts, after {before} earlier ones")

        return Check(f"{self._operand.title} {expected}", look, (source,))

    def _policy(self) -> Object:
        def rule(kind: Kind) -> Object:
            operations = ["CREATE", "UPDATE", "DELETE"]
            return {
                "apiGroups": [kind.group],
                "apiVersions": ["*"],
                "operations": operations,
                "resources": [kind.plural],
            }

        users = [f"system:serviceaccount:{NAMESPACE}:{account}" for account in self._operand.accounts]
        is_hit = f"request.userInfo.username in {users} && request.resource.resource == '{self._kind.plural}'"
        is_hit += f" && ({self._condition})"
        is_canary = f"has(request.name) && request.name == '{self._name}'"
        refusal = {"expression": f"!({is_hit} || {is_canary})", "reason": "Forbidden", "message": "refused by a fault"}
        return {"matchConstraints": {"resourceRules": [rule(self._kind), rule(_CANARY)]}, "validations": [refusal]}


class HeldRollout(RefusedWrites, operation="hold-rollout"):
    """The API refuses an operand only those writes that would bring an environment variable to a DaemonSet."""

    def __init__(self, operand: Operand, variable: str) -> None:
        has_it = f"has(container.env) && container.env.exists(variable, variable.name == {json.dumps(variable)})"
        condition = f"object != null && object.spec.template.spec.containers.exists(container, {has_it})"
        super().__init__(operand, DAEMON_SET, f"that set {variable}", condition)
