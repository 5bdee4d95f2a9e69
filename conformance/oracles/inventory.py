"""What the target has put on the cluster, without what differs between two equal installations."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

from conformance.kube import api
from conformance.kube.api import Object
from conformance.kube.objects import name_of, owners_of
from conformance.kube.served_kinds import served_kinds
from conformance.targets.installed.feature_discovery import without_features
from conformance.targets.installed.resources import describe_status, resources_in
from conformance.targets.nvidia.driver import DONE, UPGRADE_STATE
from conformance.targets.nvidia.nodes import gpu_nodes
from conformance.targets.setups import Feature
from conformance.targets.sources.membership import is_made_by_target
from conformance.timeline.checks import Check, none_of
from conformance.timeline.state import State
from conformance.timeline.timeline import Timeline

_RESOURCES = {feature.kind.name for feature in Feature}
_LEFT_OUT = {
    # Kubernetes derives these from other objects, and removes them with those.
    *("Pod", "ReplicaSet", "ControllerRevision", "Endpoints", "EndpointSlice", "IPAddress"),
    # These belong to the cluster. What the target writes on nodes is in `node_labels`.
    *("Node", "CSINode", "Namespace", "ServiceCIDR", "CertificateSigningRequest"),
    # These change all the time, and expire.
    *("Event", "Lease"),
    # Helm leaves CRDs on purpose, and Kubernetes has an APIService for each group of them.
    *("CustomResourceDefinition", "APIService"),
    # These have random names, and follow nodes and pods.
    *("ResourceSlice", "ResourceClaim", "NodeFeature"),
    # These are the target's input. Their status is in `objects_of`.
    *_RESOURCES,
}
_BOOKKEEPING = re.compile(r"revision$|generation$|-hash$|controller-uid$|^clusterIPs?$")
_FREE_TEXT = re.compile(r"\.(data|stringData|binaryData|annotations|args|command)\b|\.env\[\d+\]\.value$")
_UID = "_uid"  # no field and no node has this name
Inventory = dict[str, Any]  # by "KIND NAME"


def watch_inventory(cluster_api: api.Api, timeline: Timeline) -> None:
    timeline.watch([kind for kind in served_kinds(cluster_api) if kind.name not in _LEFT_OUT])


def objects_of(state: State) -> Inventory:
    compared = (found for found in state.everything() if found["kind"] not in _LEFT_OUT)
    its = [found for found in compared if is_made_by_target(found, state.namespace)]
    text = json.dumps([(_title(found, state.namespace), _content(found)) for found in its], sort_keys=True)
    for driver in filter(_is_of_a_driver_resource, state.all(api.DAEMON_SET)):
        text = text.replace("-" + name_of(driver).rpartition("-")[2], "")  # made from its owner's uid
    namesakes = defaultdict(list)
    for (title, content), found in zip(json.loads(text), its, strict=True):
        namesakes[title].append(content | {_UID: found["metadata"]["uid"]})
    objects = {
        title + f" (number {number})" * (number > 1): content
        for title, contents in sorted(namesakes.items())
        for number, content in enumerate(sorted(contents, key=json.dumps) if contents[1:] else contents, start=1)
    }
    return objects | {
        _title(resource, state.namespace): {"status": describe_status(resource), _UID: resource["metadata"]["uid"]}
        for resource in resources_in(state)
    }


def node_labels(state: State) -> Inventory:
    """NVIDIA's labels and annotations on the nodes, but for those of feature discovery."""
    labels: Inventory = {}
    for node in gpu_nodes(state):
        for sort in ("label", "annotation"):
            for key, value in without_features(node["metadata"]).get(f"{sort}s", {}).items():
                if "nvidia.com/" in key and (key, value) != (UPGRADE_STATE, DONE):  # which may come minutes late
                    labels.setdefault(f"{sort} {key}", {})[name_of(node)] = value
    return labels


def inventory_of(state: State) -> Inventory:
    return objects_of(state) | node_labels(state)


def equals(before: Inventory, expected: str) -> Check:
    """Check that the inventory equals `before`. An object may have been deleted and made again."""
    return _compared(before, expected, may_be_recreated=True)


def is_untouched(before: Inventory, expected: str) -> Check:
    """Check that the inventory equals `before`, and that no object was deleted and made again."""
    return _compared(before, expected, may_be_recreated=False)


def _compared(before: Inventory, expected: str, may_be_recreated: bool) -> Check:
    def difference(old: Object | None, new: Object | None) -> str:
        if old and new and old.get(_UID) != new.get(_UID):
            if not may_be_recreated:
                return " was deleted and made again"
            old, new = _lasting_part(old), _lasting_part(new)
        return next(differences(old, new), "")

    def problems(state: State) -> Mapping[str, str]:
        now = inventory_of(state)
        return {
            name: f"the {name}{seen}"
            for name in sorted({*before, *now})
            if (seen := difference(before.get(name), now.get(name)))
        }

    return none_of(expected, problems)


def _lasting_part(content: Object) -> Object:
    """What an object has again when it is made anew. A Secret may get newly generated values."""
    is_secret = content.get("kind") == api.SECRET.name
    return content | {_UID: None} | ({"data": dict.fromkeys(content["data"], "")} if is_secret else {})


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from differences(old.get(key), new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif old != new:
        change = "has changed" if _FREE_TEXT.search(path) else f"is {_shown(new):.150}, not {_shown(old):.150}"
        change = "is extra" if old is None else "is missing" if new is None else change
        yield f"{': ' * bool(path)}{path.lstrip('.')} {change}"


def _shown(value: Any) -> str:
    """Of a mapping only its name or its keys, since a credential may be anywhere inside."""
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return str(value.get("name") or value.get("key") or f"{{{', '.join(value)}}}")
    return str(value)


def _title(found: Object, namespace: str) -> str:
    home = found["metadata"].get("namespace", namespace)
    return f"{found['kind']} {'' if home == namespace else f'{home}/'}{name_of(found)}"


def _is_of_a_driver_resource(found: Object) -> bool:
    return any(owner["kind"] == Feature.NVIDIA_DRIVER.kind.name for owner in owners_of(found))


def _content(found: Object) -> Any:
    metadata = {key: found["metadata"].get(key, {}) for key in ("labels", "annotations")}
    metadata["owners"] = [owner["name"] for owner in owners_of(found)]
    content = {key: value for key, value in found.items() if key != "status"} | {"metadata": metadata}
    if found["kind"] == api.SECRET.name:  # kubectl copies its values into an annotation
        content["data"] = _digests((found.get("data") or {}) | content.pop("stringData", {}))
        metadata["annotations"] = _digests(metadata["annotations"])
    return _without_bookkeeping(content)


def _digests(values: Object) -> Object:
    return {key: sha256(str(value).encode()).hexdigest() for key, value in values.items()}


def _without_bookkeeping(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_bookkeeping(inner) for key, inner in value.items() if not _BOOKKEEPING.search(key)}
    return value
