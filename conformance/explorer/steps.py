"""Makes the steps of trials, and says what each means to the oracles."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.config.plans import Heal
from conformance.explorer.values import TOKEN, leaves, samples
from conformance.faults.operations import Operation
from conformance.images.oci import REPOSITORY
from conformance.kube.api import Object
from conformance.oracles.observations import RESTART, Edit, Sort
from conformance.oracles.snapshots import Snapshot, kind_in
from conformance.targets.profile import TargetProfile, reason_for
from conformance.targets.schemas import Field
from conformance.targets.values import nested

Step = Operation | Heal
MOMENTARY = ("delete-pod", "drop-watches", "reboot-node", "flap-node-label")  # nothing of them is left to heal
ARMED = ("kill-target", "refuse-write")  # they act during the next step
LASTING_DISTURBANCES = ("hold-watch", "api-outage", "break-pods")  # the cluster may differ until they end
IMAGE_KEYS = ("repository", "image", "version")
_OF_NODES = ("relabel-node", "flap-node-label", "taint-node", "remove-node", "reboot-node")
_CONVERGING = (*MOMENTARY, *ARMED, "add-node", "remove-node", "edit-spec", "create-object")


def edit(kind: str, path: Field, value: Any) -> Operation:
    return edit_spec(kind, nested(path, value))


def edit_spec(kind: str, change: Object) -> Operation:
    return Operation("edit-spec", {"kind": kind, "change": change})


def create(api_version: str, kind: str, name: str, **content: object) -> Operation:
    manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **content}
    return Operation("create-object", {"manifest": manifest})


def restart() -> Operation:
    return Operation("delete-pod", {"operand": "controller"})


def undo(operation: Operation) -> Heal:
    return Heal(of=operation)


def in_force_after(steps: Sequence[Step]) -> list[Operation]:
    healed = [step.of for step in steps if isinstance(step, Heal)]
    lasting = [step for step in steps if isinstance(step, Operation) and step.name not in MOMENTARY]
    return [operation for operation in lasting if not any(operation is other for other in healed)]


def value_at(spec: Any, path: Field) -> Any:
    for key in path:
        spec = spec.get(key) if isinstance(spec, dict) else None
    return spec


@dataclass(frozen=True)
class Meaning:
    sort: Sort
    title: str  # the same in every run
    edits: tuple[Edit, ...] = ()
    node: str = ""
    identity: str = ""  # among the inputs, unless the resources' specs show it
    is_surely_valid: bool = True
    must_converge: bool = True


@dataclass(frozen=True)
class Interpreter:
    schemas: Mapping[str, Object]
    profile: TargetProfile
    nodes: Sequence[str]
    spare_nodes: Sequence[str]

    def meaning_of(self, operation: Operation, snapshot: Snapshot) -> Meaning:
        name, given = operation.name, operation.parameters
        kind = given.get("kind") or given.get("manifest", {}).get("kind", "")
        node = (
            self.nodes[given.get("node", 0)] if name in _OF_NODES else "".join(self.spare_nodes[: name == "add-node"])
        )
        title = " ".join(
            [name, *filter(None, [kind, given.get("label"), given.get("operand")]), *given.get("labels", ())]
        )
        if name == "edit-spec":
            resource = min(found for found in snapshot.specs if kind_in(found) == kind)
            edits = tuple(self._edits(resource, given["change"], snapshot.specs[resource]))
            is_valid = all(found.is_surely_valid for found in edits)
            lacks = any(reason_for(found.name, self.profile.cluster.get("needs_more", []), "fields") for found in edits)
            title = f"editing {edits[0].name}" if len(edits) == 1 else f"editing the {kind}"
            return Meaning("input", title, edits, is_surely_valid=is_valid, must_converge=is_valid and not lacks)
        if name in (*MOMENTARY, *ARMED):
            return Meaning("input" if node else "disturbance", RESTART if name == "delete-pod" else title, node=node)
        is_about_an_object = name in ("edit-object", "delete-object") and kind not in self.schemas
        if is_about_an_object and (kind, given["name"]) not in snapshot.others:
            return Meaning("tampering", title, must_converge=False)
        identity = "" if kind in self.schemas else json.dumps([name, given], sort_keys=True)
        is_a_choice = any(given.get("labels") in choices for choices in self.profile.variants.values())
        must_converge = is_a_choice or (name in _CONVERGING and kind not in self.schemas)
        return Meaning("input", title, node=node, identity=identity, must_converge=must_converge)

    def _edits(self, resource: str, change: Object, spec: Object) -> Iterator[Edit]:
        known = {leaf.path: leaf for leaf in leaves(self.schemas[kind_in(resource)])}
        for path, value in parts_of(change, known):
            old = value_at(spec, path)
            if path not in known:  # a whole block
                names_an_image = any(key in json.dumps(old) for key in IMAGE_KEYS)
                yield Edit(resource, path, value, old, is_surely_valid=not names_an_image)
            elif sample := next((sample for sample in samples(known[path], old) if sample.value == value), None):
                yield Edit(resource, path, value, old, sample.tokens, sample.is_surely_valid)
            else:
                is_ours = path[-1] in IMAGE_KEYS and REPOSITORY in json.dumps(
                    [value_at(side, path[:-1]) for side in (change, spec)]
                )
                tokens = tuple(TOKEN.findall(json.dumps(value)))
                yield Edit(resource, path, value, old, tokens, is_ours or isinstance(value, bool))


def parts_of(change: Object, known: Mapping[Field, object], above: Field = ()) -> Iterator[tuple[Field, Any]]:
    """The fields that a merge patch sets. It ends at those that are `known`, and at blocks that are empty or go."""
    for key, value in change.items():
        if isinstance(value, dict) and value and (*above, key) not in known:
            yield from parts_of(value, known, (*above, key))
        else:
            yield (*above, key), value
