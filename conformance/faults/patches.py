"""Changes to an object, worked out without the API."""

from typing import Any

from conformance.kube.api import Kind, Object

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")


def patched(target: Any, change: Any) -> Any:
    """Return a copy with a JSON merge patch applied."""
    if not isinstance(change, dict):
        return change
    before = target if isinstance(target, dict) else {}
    after = before | {key: patched(before.get(key), value) for key, value in change.items()}
    return {key: value for key, value in after.items() if value is not None}


def reversal(change: Object, before: Object) -> Object:
    """The JSON merge patch that takes `change` back."""
    return {
        key: reversal(value, before[key])
        if isinstance(value, dict) and isinstance(before.get(key), dict)
        else before.get(key)
        for key, value in change.items()
    }


def patch_between(old: Object, new: Object) -> Object:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_mappings = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = patch_between(old[key], value) if both_mappings else value
    return patch


def without(rules: list[Object], verb: str, kind: Kind) -> list[Object]:
    """The same rules, less that one permission where they name its group and resource."""
    result = []
    for rule in rules:
        verbs = list(_VERBS) if "*" in rule["verbs"] else rule["verbs"]
        if not (verb in verbs and kind.group in rule.get("apiGroups", []) and kind.plural in rule["resources"]):
            result.append(rule)
            continue
        only = {"apiGroups": [kind.group], "resources": [kind.plural]}
        pieces = [
            rule | {"apiGroups": [group for group in rule["apiGroups"] if group != kind.group]},
            rule | only | {"resources": [plural for plural in rule["resources"] if plural != kind.plural]},
            rule | only | {"verbs": [other for other in verbs if other != verb]},
        ]
        result += [piece for piece in pieces if piece["apiGroups"] and piece["resources"] and piece["verbs"]]
    return result
