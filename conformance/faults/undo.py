"""Undo records. They are kept in the cluster, so that another process can heal what a killed one broke."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from conformance.clusters.cluster import Cluster
from conformance.clusters.gpu_node import control_kernel, control_machine
from conformance.clusters.polling import poll
from conformance.clusters.simulated.provider import simulation_of
from conformance.errors import UsageError
from conformance.faults.overlaps import EDITS, address_of, leading_back_to, without_edit
from conformance.faults.overlaps import Step as Step
from conformance.faults.patches import patch_between as patch_between
from conformance.faults.patches import reversal as reversal
from conformance.kube.api import NODE, SECRET, Api, ApiError, Kind, Object
from conformance.kube.objects import is_terminating, name_of
from conformance.targets.installed.helm import roll_back
from conformance.targets.nvidia.nodes import remove_node
from conformance.timeline.state import Entry, version_of

FORMAT = 1
_TYPE = "gpu-conformance.invalid/undo"  # a Secret, because it may hold the content of one


def restore_spec(kind: Kind, name: str, spec: Object, keys: Sequence[str]) -> Step:
    return {"do": "spec", "resource": asdict(kind), "name": name, "fields": {key: spec.get(key) for key in keys}}


def undo_spec_edit(kind: Kind, name: str, change: Object) -> Step:
    """The step that takes back an edit of a spec. The old values are read when the fault begins."""
    return restore_spec(kind, name, {}, list(change)) | {"applied": {"spec": change}}


def undo_edit(kind: Kind, namespace: str, name: str, change: Object) -> Step:
    """The step that takes back a JSON merge patch. The old values are read when the fault begins."""
    return patch_object(kind, namespace, name, {}) | {"applied": change}


def undo_revocation(role: tuple[Kind, str, str], verb: str, kind: Kind) -> Step:
    return patch_object(*role, {}) | {"revoked": {"verb": verb, "resource": asdict(kind)}}


def restore_secret(namespace: str, name: str, secret: Object | None) -> Step:
    """The step that puts a Secret back, or with None deletes it."""
    if secret:
        metadata = {key: secret["metadata"].get(key) for key in ("name", "labels", "annotations", "ownerReferences")}
        secret = secret | {"metadata": metadata}
    return {"do": "secret", "namespace": namespace, "name": name, "object": secret}


def remove_label(node: str, label: str) -> Step:
    return {"do": "label", "node": node, "label": label}


def delete_object(kind: Kind, namespace: str, name: str) -> Step:
    return {"do": "delete", "resource": asdict(kind), "namespace": namespace, "name": name}


def roll_back_release(revision: int) -> Step:
    return {"do": "helm", "revision": revision}


def command_kernel(nodes: Sequence[str], command: str) -> Step:
    return {"do": "kernel", "nodes": list(nodes), "command": command}


def command_machine(node: str, command: str) -> Step:
    return {"do": "machine", "node": node, "command": command}


def end_in_simulation(key: str) -> Step:
    return {"do": "simulation", "key": key}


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


def up_to_date(cluster: Cluster, steps: Sequence[Step]) -> list[Step]:
    """The steps as they have to be now, since other faults may have begun or ended after theirs was made."""
    return [_refreshed(cluster.api, step) for step in steps if not _removes_a_lasting_taint(cluster, step)]


def save_record(cluster: Cluster, title: str, steps: Sequence[Step], suspends: Sequence[str] = ()) -> Object:
    return _save(cluster, {"format": FORMAT, "title": title, "steps": steps, "suspends": suspends})


def undo(cluster: Cluster, record: Object) -> str:
    """Carry out a record, delete it, and return the title of its fault. Other faults stay in force. It is safe to
    repeat."""
    title, records = str(_content(record)["title"]), _in_force(cluster)
    # The record may have been replaced by a corrected one, or carried out by `recover`.
    if own := [at for at, other in enumerate(records) if _place(other) == _place(record)]:
        earlier, later = records[: own[-1]], records[own[-1] + 1 :]
        earlier_steps = [step for other in earlier for step in _content(other)["steps"]]
        corrected = [_content(other) for other in later]
        for step in _content(records[own[-1]])["steps"]:
            _carry_out_beside(cluster, step, earlier_steps, [content["steps"] for content in corrected])
        for other, content in zip(later, corrected, strict=True):
            if content != _content(other):  # on an existing cluster, the suite may not update a Secret
                _save(cluster, content | {"place": _place(other)})
                cluster.api.delete(SECRET, cluster.records_namespace, name_of(other))
        # Last, so that `recover` finds a way back wherever this is cut off.
        cluster.api.delete(SECRET, cluster.records_namespace, name_of(records[own[-1]]))
    return title


def records_in(api: Api, namespace: str) -> list[Object]:
    return [secret for secret in api.get(SECRET, namespace)["items"] if secret["type"] == _TYPE]


def titles_in_force(cluster: Cluster) -> list[str]:
    return [_content(record)["title"] for record in _in_force(cluster)]


def fault_entry(entry: Entry) -> Entry | None:
    """If a timeline's entry is an undo record that comes or goes: the beginning or the end of its fault."""
    if entry["type"] != "object" or entry["object"].get("type") != _TYPE or entry["change"] == "MODIFIED":
        return None
    content, phase = _content(entry["object"]), "end" if entry["change"] == "DELETED" else "begin"
    fault = {"id": name_of(entry["object"]), "title": content["title"], "suspends": content.get("suspends", [])}
    return {"time": entry["time"], "type": "fault", "phase": phase, "name": "Fault", "undo": content["steps"], **fault}


def recover(cluster: Cluster) -> list[str]:
    """Undo every fault that is in force, the latest first."""
    return [undo(cluster, record) for record in reversed(_in_force(cluster))]


def _refreshed(api: Api, step: Step) -> Step:
    address = address_of(step)
    if address and step.keys() & {"applied", "revoked"}:
        return leading_back_to(api.get(*address), step)
    if address and step["do"] == "create" and (found := api.find(*address)):
        return recreate_object(address[0], found)
    return step


def _removes_a_lasting_taint(cluster: Cluster, step: Step) -> bool:
    """Whether the step would remove a taint that the node had before any fault."""
    is_there = step["do"] == "taint" and step["taint"] in _taints(cluster.api, step["node"])
    return is_there and not any(step in _content(record)["steps"] for record in _in_force(cluster))


def _save(cluster: Cluster, content: Object) -> Object:
    record = {"metadata": {"generateName": "gpu-conformance-undo-"}, "type": _TYPE}
    return cluster.api.create(
        SECRET, cluster.records_namespace, record | {"stringData": {"record": json.dumps(content)}}
    )


def _content(record: Object) -> Object:
    content: Object = json.loads(base64.b64decode(record["data"]["record"]))
    if content["format"] != FORMAT:
        raise UsageError(f"the undo record {name_of(record)} has format {content['format']}; upgrade gpu-conformance")
    return content


def _place(record: Object) -> int:
    """In the order in which the faults began. A corrected record keeps that of the one that it replaces."""
    return int(_content(record).get("place") or version_of(record))


def _in_force(cluster: Cluster) -> list[Object]:
    records = records_in(cluster.api, cluster.records_namespace)
    return sorted(records, key=lambda record: (_place(record), version_of(record)))


def _carry_out_beside(cluster: Cluster, step: Step, earlier: list[Step], later: list[list[Step]]) -> None:
    """Undo a step while `later` faults are in force, and correct their steps in place."""
    later_steps = [other for steps in later for other in steps]
    if _is_a_switch(step):
        holders = [other for other in earlier + later_steps if other | {"applied": ""} == step | {"applied": ""}]
        if holders:
            if "applied" in holders[-1]:
                _carry_out(cluster, step | {"command": holders[-1]["applied"]})
            return
    elif address := address_of(step):
        overlapping = [other for other in later_steps if address_of(other) == address]
        if step["do"] in EDITS and overlapping:
            found = cluster.api.find(*address)
            wanted = without_edit(found or {}, step, overlapping)
            if found and (change := patch_between(found, wanted)):
                cluster.api.patch(*address, change)
            return
        for steps in later:  # a fault that has since made or deleted the object takes the step over
            if any(other in overlapping and other["do"] not in EDITS for other in steps):
                steps.append(step)
                return
    _carry_out(cluster, step)


def _is_a_switch(step: Step) -> bool:
    """Whether the step ends a condition at once, however many faults have caused it."""
    return step["do"] in ("kernel", "taint") or (step["do"] == "machine" and step["command"].startswith("resume"))


def _taints(api: Api, node: str) -> list[Object]:
    return list(api.get(NODE, "", node)["spec"].get("taints", []))


def _carry_out(cluster: Cluster, step: Step) -> None:
    api = cluster.api
    match step["do"]:
        case "spec":
            kind = Kind(**step["resource"])
            if found := api.find(kind, "", step["name"]):
                spec = found["spec"]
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
        case "simulation":
            simulation_of(cluster).command("end", key=step["key"])
        case "helm":
            roll_back(cluster, step["revision"])
        case "node":
            remove_node(cluster, step["node"])
        case "taint":
            others = [taint for taint in _taints(api, step["node"]) if taint != step["taint"]]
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
