"""Cuts a saved timeline down to what one invariant reads: python -m tests.trimming INVARIANT FILE [SECONDS]"""

import json
import sys
from pathlib import Path

from conformance.reporting.lanes import read_timeline

RESOURCES = ("ClusterPolicy", "NVIDIADriver", "GPUCluster")
NEEDED = {
    "status-truth": ("observation", "Pod", "Node", "DaemonSet", *RESOURCES),
    "no-panic": ("panic",),
    "no-forbidden": ("request", "Pod"),
    "quiescence": ("DaemonSet", *RESOURCES),
    "single-owner": ("Node", "DaemonSet"),
}
STATUS = {"name": ..., "ready": ..., "restartCount": ..., "containerID": ..., "state": {"running": {}}}
OBJECT = {
    "kind": ...,
    "metadata": dict.fromkeys(["name", "namespace", "uid", "generation", "deletionTimestamp", "labels"], ...)
    | {"ownerReferences": {"kind": ..., "uid": ...}},
    "spec": {"nodeName": ..., "taints": ..., "template": {"metadata": {"labels": ...}, "spec": {"nodeSelector": ...}}},
    "status": dict.fromkeys(["state", "desiredNumberScheduled", "numberReady", "updatedNumberScheduled"], ...)
    | {"containerStatuses": STATUS},
}
CONDITIONS = {"conditions": dict.fromkeys(["type", "status", "reason"], ...)}


def only(value, shape):
    if isinstance(value, list) and shape is not ...:
        return [only(each, shape) for each in value]
    return value if shape is ... else {key: only(value[key], shape[key]) for key in shape if key in value}


def trimmed(entries, invariant, seconds):
    origin, last = entries[0]["time"], {}
    for entry in entries:
        entry |= {key: round(entry[key] - origin, 1) for key in ("time", "at") if key in entry}
        if entry["type"] == "panic":
            entry["line"] = entry["line"].partition(',"stacktrace"')[0]  # it has the paths of the build
        if entry["type"] == "object":
            whole = entry["object"]
            entry["object"] = only(whole, OBJECT)
            if whole["kind"] in RESOURCES and "status" in whole:
                entry["object"]["status"] |= only(whole["status"], CONDITIONS)
            content = entry["object"], entry["change"] == "DELETED"
            is_kept = whole["kind"] in NEEDED[invariant] and last.get(whole["metadata"]["uid"]) != content
            is_kept &= whole["kind"] not in ("Pod", "DaemonSet") or _is_of_interest(whole, invariant)
            last[whole["metadata"]["uid"]] = content
        elif entry["type"] == "request":
            is_kept = "request" in NEEDED[invariant] and (entry["forbidden"] or "feature" in entry["account"])
        else:
            is_kept = entry["type"] in ("start", "fault", "input") or entry["type"] in NEEDED[invariant]
            is_kept &= entry["type"] != "observation" or "at" in entry
        if is_kept and entry.get("at", entry["time"]) <= seconds:
            yield {key: value for key, value in entry.items() if key != "undo"} | {"time": min(entry["time"], seconds)}
    yield {"time": min(entries[-1]["time"], seconds), "type": "end"}


def _is_of_interest(found, invariant):
    words = ["feature"] if invariant == "no-forbidden" else ["-driver-", "gpu-operator", "domain"]
    return any(word in found["metadata"]["name"] for word in words)


if __name__ == "__main__":
    name, file, limit = [*sys.argv[1:], "inf"][:3]
    for each in trimmed(read_timeline(Path(file)), name, float(limit)):
        print(json.dumps(each, separators=(",", ":")))
