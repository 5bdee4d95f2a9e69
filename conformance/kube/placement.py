"""Whether the administrator has kept a DaemonSet off a node, as opposed to its pod being missing."""

from collections.abc import Mapping

from conformance.kube.api import Object
from conformance.kube.objects import labels_of, name_of

DEPLOY = "nvidia.com/gpu.deploy."
_SET_BY_THE_OPERATOR = (DEPLOY, "nvidia.com/gpu.present")
_OF_THE_NODES_HEALTH = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def exclusion(daemon_set: Object, node: Object, has_pod: bool) -> str:
    """Why it is not meant to run there, or nothing. A pod that came before a taint or an edit stays."""
    spec, labels = daemon_set["spec"]["template"]["spec"], labels_of(node)
    if has_pod:
        return ""
    for key, value in (spec.get("nodeSelector") or {}).items():
        # If one of the operator's labels is missing or paused, that is no choice of the administrator's.
        if labels.get(key) == "false" if key.startswith(_SET_BY_THE_OPERATOR) else labels.get(key) != value:
            return f"{name_of(daemon_set)} selects only nodes with {key}={value}"
    if not _meets_affinity(spec, node):
        return f"the node affinity of {name_of(daemon_set)} leaves it out"
    for taint in node["spec"].get("taints") or []:
        repels = taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_OF_THE_NODES_HEALTH)
        if repels and not any(_tolerates(toleration, taint) for toleration in spec.get("tolerations") or []):
            return f"{name_of(daemon_set)} does not tolerate its taint {taint['key']}"
    return ""


def _tolerates(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(field) not in (None, "", taint[field]) for field in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")


def _meets_affinity(spec: Object, node: Object) -> bool:
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}).get("nodeSelectorTerms")
    return not terms or any(
        selects({"matchExpressions": term.get("matchExpressions") or []}, labels_of(node))
        and selects({"matchExpressions": term.get("matchFields") or []}, {"metadata.name": name_of(node)})
        for term in terms
    )


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def meets(term: Object) -> bool:
        is_set, is_listed = term["key"] in labels, labels.get(term["key"]) in (term.get("values") or [])
        if term["operator"] in ("Gt", "Lt"):  # only for nodes
            value, bound = labels.get(term["key"], ""), int(term["values"][0])
            return value.isdecimal() and (int(value) > bound if term["operator"] == "Gt" else int(value) < bound)
        return {"In": is_listed, "NotIn": not is_listed, "Exists": is_set, "DoesNotExist": not is_set}[term["operator"]]

    has_labels = selector.get("matchLabels", {}).items() <= labels.items()
    return has_labels and all(map(meets, selector.get("matchExpressions", [])))
