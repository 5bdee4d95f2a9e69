"""Edits of one object by faults that overlap. Whichever ends first, the object is then as the others alone would have
made it, and their undo steps lead back to what was there before any of them."""

from collections.abc import Sequence
from typing import Any

from conformance.faults.patches import patch_between, patched, reversal, without
from conformance.kube.api import NODE, SECRET, Kind, Object

Step = dict[str, Any]
EDITS = ("spec", "patch", "label")


def address_of(step: Step) -> tuple[Kind, str, str] | None:
    """The kind, namespace and name of the object that a step edits, makes or deletes."""
    match step["do"]:
        case "spec" | "patch" | "delete":
            return Kind(**step["resource"]), step.get("namespace", ""), step["name"]
        case "create":
            metadata = step["object"]["metadata"]
            return Kind(**step["resource"]), metadata.get("namespace", ""), metadata["name"]
        case "secret":
            return SECRET, step["namespace"], step["name"]
        case "label":
            return NODE, "", step["node"]
    return None


def leading_back_to(before: Object, step: Step) -> Step:
    """The step that undoes the same edit, had it been made to `before`."""
    if step["do"] == "spec":
        return step | {"fields": {key: before.get("spec", {}).get(key) for key in step["fields"]}}
    if "revoked" in step:
        return step | {"change": {"rules": before.get("rules")}}
    return step | {"change": reversal(step["applied"], before)} if "applied" in step else step


def without_edit(found: Object, step: Step, later: Sequence[Step]) -> Object:
    """The object without the edit that `step` undoes. The steps of later faults are corrected in place."""
    if not later:
        return _undone(found, step)
    *between, last = later
    if last["do"] not in EDITS:  # it was deleted, so what is there now never had the edit
        if last.get("object"):
            last["object"] = without_edit(last["object"], step, between)
        return found
    if last["do"] == "label":
        last |= {"do": "patch", "resource": vars(NODE), "namespace": "", "name": last["node"], "change": _change(last)}
    earlier = _undone(found, last)
    if "applied" not in last and "revoked" not in last:  # only the undoing was saved
        last["applied"] = patch_between(earlier, found) if last["do"] == "spec" else reversal(last["change"], found)
    below = without_edit(earlier, step, between)
    last |= leading_back_to(below, last)
    if revoked := last.get("revoked"):
        return below | {"rules": without(below.get("rules") or [], revoked["verb"], Kind(**revoked["resource"]))}
    return dict(patched(below, last["applied"]))


def _undone(found: Object, step: Step) -> Object:
    if step["do"] == "spec":
        spec = found.get("spec", {}) | step["fields"]
        return found | {"spec": {key: value for key, value in spec.items() if value is not None}}
    return dict(patched(found, _change(step)))


def _change(step: Step) -> Object:
    return {"metadata": {"labels": {step["label"]: None}}} if step["do"] == "label" else dict(step["change"])
