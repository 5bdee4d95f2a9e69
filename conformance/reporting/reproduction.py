"""What a case did to its cluster, read off its timeline, as commands that do it again."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from conformance.faults.overlaps import address_of
from conformance.faults.patches import patch_between, without
from conformance.kube.api import Kind, Object
from conformance.kube.objects import is_terminating, owners_of
from conformance.redaction import MARKER
from conformance.reporting import commands
from conformance.reporting.commands import Address, comment
from conformance.reporting.lanes import CLUSTERS_OWN
from conformance.targets.setups import NAMESPACE
from conformance.timeline.state import Entry

_WAITS = {"Within": "Expect within", "For": "Expect for", "Now:": "Expect now:", "Throughout:": "Expect from here on:"}
_WAITS |= {"Evidence:": "Wait until:"}
_WAITING, _MOMENT = ("# Expect", "# Wait"), 0.3
_ONLY_STORED = re.compile(r"(has|got) the (change|label|taint)|stored")  # `kubectl` says that itself
_WORKLOADS = ("Pod", "Deployment", "DaemonSet", "ResourceClaim", "ComputeDomain")
_NO_SINGLE_PATCH = ("flap-node-label",)


@dataclass
class Reproduction:
    setup: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    acted_at: list[float] = field(default_factory=list)  # when each command was given


def reproduction_of(entries: Sequence[Entry], begins: float) -> Reproduction:
    """The case `begins` after its set-up. A wait is a comment, and a sleep for as long as it took."""
    reader, found = _Reader(entries, begins), Reproduction()
    found.setup = [line for command in _setup(reader.setup) for line in _with_masks_named(command)]
    told: list[str] = []  # the comments since the last command
    told_at = 0.0
    for entry in entries:
        for line in reader.read(entry):
            if line.startswith("#"):
                told, told_at = told + [line] * (line not in told[-2:]), entry["time"]
            elif told or found.steps[-1:] != [line]:
                # A watch may tell of a new object only after the wait for it has begun.
                is_late = entry.get("change") == "ADDED" and entry["time"] - told_at < _MOMENT
                later = [told.pop()] if is_late and told and told[-1].startswith(_WAITING) else []
                found.steps += [*_paused(told, found.acted_at, entry["time"]), *_with_masks_named(line)]
                found.acted_at.append(entry["time"])
                told = later
    found.steps += _paused(told, found.acted_at, entries[-1]["time"]) if entries else []
    return found


def _paused(told: list[str], acted_at: list[float], now: float) -> list[str]:
    if not acted_at or now - acted_at[-1] < _MOMENT:
        return told
    at = max((at for at, line in enumerate(told, start=1) if line.startswith(_WAITING)), default=0)
    return [*told[:at], f"sleep {math.ceil(now - acted_at[-1]) + 1}", *told[at:]]


def _with_masks_named(command: str) -> list[str]:
    return [*[comment("Put values of your own in place of the masked ones.")] * bool(MARKER.search(command)), command]


def _setup(setup: Entry) -> Iterator[str]:
    if not setup:
        return
    yield from map(comment, setup["nodes"])
    if setup["values"].get("nfd") == {"enabled": False}:
        yield comment("Node Feature Discovery has labelled the nodes.")
    resources = [found for found in setup["objects"] if _is_a_resource(found)]
    if others := [found for found in setup["objects"] if found not in resources]:
        yield commands.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}, verb="apply")
        yield from (commands.create(found, NAMESPACE, "apply") for found in others)
    chart = "OLDER_CHART" if setup["older_chart"] else "CHART"
    yield comment(f"${chart} is the folder or archive of the chart.")
    yield from commands.install(setup["values"], chart)
    yield from (commands.create(found, verb="apply") for found in resources)
    yield comment("Wait until the pods have settled.")


class _Reader:
    """Edits of resources, Secrets and workloads show in the objects, whether or not a fault made them. The rest shows
    in the entries of faults."""

    def __init__(self, entries: Sequence[Entry], begins: float) -> None:
        self.setup = next((entry for entry in entries if entry["type"] == "setup"), {})
        self._namespace = entries[0].get("namespace", NAMESPACE) if entries else NAMESPACE
        self._begins = begins
        self._recorded = {Address.of(entry["object"]) for entry in entries if entry["type"] == "object"}
        self._latest: dict[Address, Object] = {}
        self._of_faults: set[Address] = set()
        self._in_force: dict[str, Entry] = {}
        self._helm_values: Object | None = None  # of the upgrade that a fault is about to make
        self._helm = ""  # the command whose changes are arriving
        self._title = ""  # of the latest step

    def read(self, entry: Entry) -> Iterator[str]:
        if entry["type"] == "object":
            address = Address.of(entry["object"])
            before, self._latest[address] = self._latest.get(address), entry["object"]
            if entry["change"] == "DELETED":
                del self._latest[address]
            if entry["time"] >= self._begins and entry["change"] != "EXISTING" and not self._helm:
                yield from self._change(entry, before)
        elif entry["time"] >= self._begins:
            readers = {"step": self._step, "fault": self._fault, "input": self._input}
            yield from readers[entry["type"]](entry) if entry["type"] in readers else ()

    def _step(self, entry: Entry) -> Iterator[str]:
        earlier, self._title = self._title, entry["title"]
        word, _, rest = self._title.partition(" ")
        self._helm = self._helm if self._helm == "uninstall" else ""
        ending = [begin for begin in self._in_force.values() if self._title == f"End of fault: {begin['title']}"]
        if any(_undoes(begin, "helm") for begin in ending):
            self._helm = self._helm or "rollback"
        is_stored = word == "Evidence:" and earlier.startswith("Fault:") and _ONLY_STORED.search(rest)
        if not (word == "Fault:" or is_stored or (word == "End" and not any(begin.get("undo") for begin in ending))):
            yield comment(f"{_WAITS.get(word, word)} {rest}")

    def _input(self, entry: Entry) -> Iterator[str]:
        values, self._helm_values = entry.get("values", self._helm_values), None
        if self._title.startswith("Uninstall"):
            self._helm = "uninstall"
            yield commands.UNINSTALL
            return
        if self.setup.get("older_chart"):
            yield commands.APPLY_CRDS
        if values is not None or "with other" not in self._title:  # otherwise the edits of the resources stand for it
            self._helm = "upgrade"
            yield from commands.install(values or {})

    def _change(self, entry: Entry, before: Object | None) -> Iterator[str]:
        found, address = entry["object"], Address.of(entry["object"])
        if not self._is_the_users(found) or (before and is_terminating(before)):
            return
        if entry["change"] == "DELETED" or is_terminating(found):
            yield address.kubectl("delete", "--wait=false")
        elif before is None:
            made = found["metadata"].get("creationTimestamp")  # a watch that starts late lists older objects too
            if not made or datetime.fromisoformat(made).timestamp() >= int(self._begins):
                yield commands.create(_manifest(found), address.namespace)
        elif _is_a_resource(found) and (change := patch_between(before.get("spec", {}), found.get("spec", {}))):
            yield commands.patch(address, {"spec": change})

    def _is_the_users(self, found: Object) -> bool:
        address = Address.of(found)
        if address in self._of_faults:
            return True
        if owners_of(found) or address.namespace in CLUSTERS_OWN:
            return False
        is_a_workload = address.kind in _WORKLOADS and address.namespace != self._namespace
        return is_a_workload or address.kind == "Secret" or _is_a_resource(found)

    def _fault(self, entry: Entry) -> Iterator[str]:
        key, is_end = entry.get("id") or entry["title"], entry["phase"] == "end"
        if not (begin := self._in_force.pop(key, None) if is_end else self._in_force.setdefault(key, entry)):
            return
        if not is_end:
            yield comment(f"Fault: {begin['title']}")
        operation, parameters = begin.get("operation", ""), begin.get("parameters", {})
        plain = [self._plain(step, is_end) for step in begin.get("undo", ())]
        if _undoes(begin, "helm"):
            self._helm_values = None if is_end else parameters.get("values")
            if is_end:
                was_uninstalled, self._helm = self._helm == "uninstall", ""
                yield from commands.install(self.setup.get("values", {})) if was_uninstalled else [commands.ROLL_BACK]
        elif plain and None not in plain and operation not in _NO_SINGLE_PATCH:
            yield from filter(None, plain)
        elif operation == "create-object":
            address = Address(parameters["manifest"]["kind"], begin["undo"][0]["name"], begin["undo"][0]["namespace"])
            yield address.kubectl("delete") if is_end else commands.create(parameters["manifest"], address.namespace)
        elif operation == "delete-pod" and begin.get("matchLabels"):
            yield from [] if is_end else [commands.delete_pods(self._namespace, begin["matchLabels"])]
        elif not operation:
            yield from [] if is_end else [comment("No plain command does that; repeat the case instead.")]
        elif not is_end:
            yield commands.inject(operation, parameters)
        elif plain:
            yield "gpu-conformance recover"

    def _plain(self, step: Object, is_end: bool) -> str | None:
        """The command that an undo step takes back, or that carries it out. It is empty if the objects show it, and
        None if `kubectl` cannot do it."""
        if step["do"] == "taint":
            return commands.taint(step["node"], step["taint"]["key"], step["taint"]["effect"], is_end)
        if not (place := address_of(step)):
            return None
        address = Address(place[0].name, place[2], place[1])
        match step["do"]:
            case "spec" | "secret":
                return ""
            case "delete" if address in self._recorded:
                self._of_faults.add(address)
                return ""
            case "create":
                return "" if is_end or self._is_the_users(step["object"]) else address.kubectl("delete", "--wait=false")
            case "patch" if revoked := step.get("revoked"):
                rules = step["change"]["rules"]
                less = without(rules, revoked["verb"], Kind(**revoked["resource"]))
                return commands.patch(address, {"rules": rules if is_end else less})
            case "patch" if "applied" in step:
                change = step["change" if is_end else "applied"]
                if address.kind == "Node" and change == {"metadata": {"labels": _labels_in(change)}}:
                    return commands.label(address.name, _labels_in(change))
                is_shown = list(change) == ["spec"] and place[0].group == "nvidia.com"
                return "" if is_shown else commands.patch(address, change)
        return None


def _undoes(begin: Entry, action: str) -> bool:
    return any(step["do"] == action for step in begin.get("undo", ()))


def _labels_in(change: Object) -> Object:
    return dict((change.get("metadata") or {}).get("labels") or {})


def _is_a_resource(found: Object) -> bool:
    return str(found.get("apiVersion")).startswith("nvidia.com/")


def _manifest(found: Object) -> Object:
    """What its maker wrote, more or less. A Secret's values are not saved."""
    metadata = {key: found["metadata"][key] for key in ("name", "labels") if found["metadata"].get(key)}
    manifest = {"apiVersion": found["apiVersion"], "kind": found["kind"], "metadata": metadata}
    if found["kind"] == "Secret":
        return manifest | {"stringData": dict.fromkeys(found.get("data") or (), "anything")}
    return manifest | {key: value for key, value in found.items() if key not in (*manifest, "status")}
