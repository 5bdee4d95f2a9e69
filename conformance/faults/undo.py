"""Undo records. They are kept in the cluster, so that another process can heal what a killed one broke."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from conformance.clusters.api import NODE, SECRET, Api, ApiError, Kind, Object
from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel, control_machine
from conformance.clusters.polling import poll
from conformance.errors import UsageError
from conformance.targets.nodes import remove_node
from conformance.targets.pod_status import is_terminating, name_of
from conformance.timeline.state import version_of

FORMAT = 1
_TYPE = "gpu-conformance.invalid/undo"  # a Secret, because it may hold the content of one
Step = dict[str, Any]


def restore_spec(kind: Kind, name: str, spec: Object, keys: Sequence[str]) -> Step:
    return {"do": "spec", "resource": asdict(kind), "name": name, "fields": {key: spec.get(key) for key in keys}}


def restore_secret(namespace: str, name: str, secret: Object | None) -> Step:
    """With None, the Secret did not exist."""
    if secret:
        metadata = {key: secret["metadata"].get(key) for key in ("name", "labels", "annotations", "ownerReferences")}
        secret = secret | {"metadata": metadata}
    return {"do": "secret", "namespace": namespace, "name": name, "object": secret}


def remove_label(node: str, label: str) -> Step:
    return {"do": "label", "node": node, "label": label}


def delete_object(kind: Kind, namespace: str, name: str) -> Step:
    return {"do": "delete", "resource": asdict(kind), "namespace": namespace, "name": name}


def command_kernel(nodes: Sequence[str], command: str) -> Step:
    return {"do": "kernel", "nodes": list(nodes), "command": command}


def command_machine(node: str, command: str) -> Step:
    return {"do": "machine", "node": node, "command": command}


def remove_node_again(node: str) -> Step:
    return {"do": "node", "node": node}


def remove_taint(node: str, taint: Object) -> Step:
    return {"do": "taint", "node": node, "taint": taint}


def patch_object(kind: Kind, namespace: str, name: str, change: Object) -> Step:
    return {"do": "patch", "resource": asdict(kind), "namespace": namespace, "name": name, "change": change}


def recreate_object(kind: Kind, stored: Object) -> Step:
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: stored["metadata"][key] for key in kept if key in stored["metadata"]}
    content = {key: value for key, value in stored.items() if key != "status"}
    return {"do": "create", "resource": asdict(kind), "object": content | {"metadata": metadata}}


def reversal(change: Object, before: Object) -> Object:
    """The JSON merge patch that takes `change` back."""
    return {
        key: reversal(value, before[key])
        if isinstance(value, dict) and isinstance(before.get(key), dict)
        else before.get(key)
        for key, value in change.items()
    }


def save_record(cluster: Cluster, title: str, steps: Sequence[Step]) -> Object:
    content = json.dumps({"format": FORMAT, "title": title, "steps": steps})
    record = {"metadata": {"generateName": "gpu-conformance-undo-"}, "type": _TYPE, "stringData": {"record": content}}
    return cluster.api.create(SECRET, cluster.records_namespace, record)


def undo(cluster: Cluster, record: Object) -> str:
    """Carry out a record, delete it, and return the title of its fault. It is safe to repeat."""
    content = json.loads(base64.b64decode(record["data"]["record"]))
    if content["format"] != FORMAT:
        raise UsageError(f"the undo record {name_of(record)} has format {content['format']}; upgrade gpu-conformance")
    for step in content["steps"]:
        _carry_out(cluster, step)
    cluster.api.delete(SECRET, cluster.records_namespace, name_of(record))
    return str(content["title"])


def records_in(api: Api, namespace: str) -> list[Object]:
    return [each for each in api.get(SECRET, namespace)["items"] if each["type"] == _TYPE]


def recover(cluster: Cluster) -> list[str]:
    """Undo every fault that is in force, the latest first."""
    records = records_in(cluster.api, cluster.records_namespace)
    return [undo(cluster, record) for record in sorted(records, key=version_of, reverse=True)]


def patch_between(old: Object, new: Object) -> Object:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both_mappings = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = patch_between(old[key], value) if both_mappings else value
    return patch


def _carry_out(cluster: Cluster, step: Step) -> None:
    api = cluster.api
    match step["do"]:
        case "spec":
            kind = Kind(**step["resource"])
            spec = api.get(kind, "", step["name"])["spec"]
            api.patch(kind, "", step["name"], {"spec": patch_between(spec, spec | step["fields"])})
        case "secret":
            with suppress(ApiError):
                if (
                    step["object"]
                    and api.get(SECRET, step["namespace"], step["name"])["data"] == step["object"]["data"]
                ):
                    return
            api.delete(SECRET, step["namespace"], step["name"])
            if step["object"]:
                api.create(SECRET, step["namespace"], step["object"])
        case "label":
            api.patch(NODE, "", step["node"], {"metadata": {"labels": {step["label"]: None}}})
        case "delete":
            api.delete(Kind(**step["resource"]), step["namespace"], step["name"])
        case "kernel":
            for node in step["nodes"]:
                control_kernel(cluster, node, step["command"])
        case "machine":
            control_machine(cluster, step["node"], step["command"])
        case "node":
            remove_node(cluster, step["node"])
        case "taint":
            others = [
                each for each in api.get(NODE, "", step["node"])["spec"].get("taints", []) if each != step["taint"]
            ]
            api.patch(NODE, "", step["node"], {"spec": {"taints": others}})
        case "patch":
            if api.find(kind := Kind(**step["resource"]), step["namespace"], step["name"]):
                api.patch(kind, step["namespace"], step["name"], step["change"])
        case "create":
            _create_unless_there(api, Kind(**step["resource"]), step["object"])
        case other:
            raise UsageError(f"an undo record has the unknown step {other!r}; upgrade gpu-conformance")


def _create_unless_there(api: Api, kind: Kind, body: Object) -> None:
    namespace = body["metadata"].get("namespace", "")
    poll("its deletion to finish", lambda: not is_terminating(api.find(kind, namespace, name_of(body)) or body))
    try:
        api.create(kind, namespace, body)
    except ApiError:
        if not api.find(kind, namespace, name_of(body)):
            raise
