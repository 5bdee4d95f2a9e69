"""What the API servers of our clusters write to their audit log."""

import json

AUDIT_POLICY = json.dumps(
    {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
            {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        ],
    }
)


def audit_flags(policy: str, log: str) -> dict[str, str]:
    return {"audit-policy-file": policy, "audit-log-path": log, "audit-log-maxsize": "4000"}  # so it is not rotated
