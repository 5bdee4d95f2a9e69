"""What the target has put on the cluster, without what differs between two equal installations."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from conformance.clusters import api
from conformance.clusters.api import Kind, Object
from conformance.targets.compute_domains import CLAIM_TEMPLATE
from conformance.targets.driver import DONE, UPGRADE_STATE
from conformance.targets.nodes import gpu_nodes
from conformance.targets.pod_status import labels_of, name_of, owners_of
from conformance.targets.resources import describe_status, resources_in
from conformance.targets.setups import Feature
from conformance.timeline.checks import Check, none_of
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_KINDS = (
    *(api.DAEMON_SET, api.DEPLOYMENT, api.SERVICE, api.CONFIG_MAP, Kind("ServiceAccount", "v1", "serviceaccounts")),
    *(api.ROLE, api.ROLE_BINDING, api.CLUSTER_ROLE, api.CLUSTER_ROLE_BINDING, CLAIM_TEMPLATE),
    Kind("DeviceClass", "resource.k8s.io/v1", "deviceclasses"),
    Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses"),
    Kind("ValidatingAdmissionPolicy", "admissionregistration.k8s.io/v1", "validatingadmissionpolicies"),
)
_ITS_NAME = re.compile(r"nvidia|gpu-operator|compute-domain")
_IN_EVERY_NAMESPACE = ("default", "kube-root-ca.crt")
_BOOKKEEPING = re.compile(r"revision$|generation$|-hash$|^clusterIPs?$")
Inventory = dict[str, Any]  # by "KIND NAME"


def kind_named(name: str) -> Kind:
    kinds = {kind.name: kind for kind in (*_KINDS, *(feature.kind for feature in Feature))}
    if name not in kinds:
        raise ValueError(f"there is no kind {name!r}; use one of {', '.join(kinds)}")
    return kinds[name]


def watch_inventory(cluster_api: api.Api, timeline: Timeline) -> None:
    timeline.watch([kind for kind in _KINDS if cluster_api.find(kind)])


def objects_of(state: State) -> Inventory:
    its = [each for kind in _KINDS for each in state.all(kind) if _is_the_targets(each, state.namespace)]
    text = json.dumps({f"{each['kind']} {name_of(each)}": _content(each) for each in its})
    for driver in (each for each in state.all(api.DAEMON_SET) if _is_of_a_driver_resource(each)):
        text = text.replace("-" + name_of(driver).rpartition("-")[2], "")  # made from its owner's uid
    found: Inventory = json.loads(text)
    return found | {f"{each['kind']} {name_of(each)}": describe_status(each) for each in resources_in(state)}


def marks_of(state: State) -> Inventory:
    """NVIDIA's labels and annotations on the nodes."""
    marks: Inventory = {}
    for node in gpu_nodes(state):
        for sort in ("label", "annotation"):
            for key, value in node["metadata"].get(f"{sort}s", {}).items():
                if "nvidia.com/" in key and (key, value) != (UPGRADE_STATE, DONE):  # which may come minutes late
                    marks.setdefault(f"{sort} {key}", {})[name_of(node)] = value
    return marks


def inventory_of(state: State) -> Inventory:
    return objects_of(state) | marks_of(state)


def equals(before: Inventory, expected: str) -> Check:
    def problems(state: State) -> Mapping[str, str]:
        now = inventory_of(state)
        return {
            name: f"the {name}" + difference
            for name in sorted({*before, *now})
            if (difference := next(differences(before.get(name), now.get(name)), ""))
        }

    return none_of(expected, problems)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from differences(old.get(key), new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif old != new:
        change = "is extra" if old is None else "is missing" if new is None else f"is {new!s:.150}, not {old!s:.150}"
        yield f"{': ' * bool(path)}{path.lstrip('.')} {change}"


def _is_the_targets(found: Object, namespace: str) -> bool:
    if "namespace" in found["metadata"]:
        return found["metadata"]["namespace"] == namespace and name_of(found) not in _IN_EVERY_NAMESPACE
    return bool(_ITS_NAME.search(f"{name_of(found)} {labels_of(found)}") or owners_of(found))


def _is_of_a_driver_resource(found: Object) -> bool:
    return any(owner["kind"] == Feature.NVIDIA_DRIVER.kind.name for owner in owners_of(found))


def _content(found: Object) -> Any:
    metadata = {key: found["metadata"].get(key, {}) for key in ("labels", "annotations")}
    metadata["owners"] = [owner["name"] for owner in owners_of(found)]
    return _without_bookkeeping(
        {key: value for key, value in found.items() if key != "status"} | {"metadata": metadata}
    )


def _without_bookkeeping(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_bookkeeping(each) for key, each in value.items() if not _BOOKKEEPING.search(key)}
    return value
