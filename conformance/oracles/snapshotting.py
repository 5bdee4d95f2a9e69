"""Takes snapshots of the recorded state. Owner references, Helm and the audit log say what is the target's."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from hashlib import sha256

from conformance.kube.api import DAEMON_SET, DEPLOYMENT, NODE, POD, Kind, Object
from conformance.kube.objects import (
    is_current,
    is_terminating,
    labels_of,
    name_of,
    node_of,
    owners_of,
    pod_problem,
    rollout_problem,
)
from conformance.oracles.snapshots import WORKLOADS, Made, Snapshot
from conformance.targets.installed.feature_discovery import without_features
from conformance.targets.installed.stuck_pods import stuck_pods
from conformance.targets.profile import TargetProfile
from conformance.targets.schemas import given_fields
from conformance.timeline.state import State

DERIVED = {  # Kubernetes makes these from others, or they follow nodes and pods, or they expire
    *("Pod", "ReplicaSet", "ControllerRevision", "Endpoints", "EndpointSlice", "IPAddress", "Event", "Lease"),
    *("CSINode", "ResourceSlice", "ResourceClaim", "CustomResourceDefinition", "APIService", "ComponentStatus"),
    "NodeFeature",
}
_HASH = re.compile(r"-[b-df-hj-np-tv-xz2-9]{7,10}$")  # in the letters that Kubernetes makes names from
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BOOKKEEPING = re.compile(r"revision$|generation$|-hash$|last-applied")
_ALLOCATED = re.compile(r'"(clusterIP|nodePort|healthCheckNodePort)": ("[\d.]+"|\d+)|"clusterIPs": \[[^]]*\]')


class Snapshotter:
    def __init__(self, profile: TargetProfile, kinds: Iterable[Kind], resources: Iterable[str]) -> None:
        """`resources` are the kinds that the target's CRDs define."""
        self._profile, self._resources = profile.cluster, set(resources)
        self._plurals = {kind.name: kind.plural for kind in kinds}
        self._created: set[tuple[str, str]] = set()
        self._made: dict[tuple[str, str], tuple[str, Made]] = {}  # by uid and resourceVersion

    def note(self, requests: Iterable[Object]) -> None:
        self._created |= {(request["resource"], request["name"]) for request in requests if request["code"] == 201}

    def take(self, state: State, awaits_pods: bool) -> Snapshot:
        found = [entry for entry in state.everything() if entry["kind"] not in DERIVED and not _follows_a_pod(entry)]
        resources = [entry for entry in found if entry["kind"] in self._resources]
        made = [entry for entry in found if self._is_made(entry, state.namespace)]
        renamed = dict(filter(None, map(_hashed_name, made))) | _uids_in_names(resources, made)
        cached, self._made = self._made, {}
        objects: dict[str, Made] = {}
        for entry in sorted(made, key=lambda entry: entry["metadata"]["creationTimestamp"]):
            key = entry["metadata"]["uid"], entry["metadata"]["resourceVersion"]
            title, content = self._made[key] = cached.get(key) or self._normalised(entry, state.namespace, renamed)
            while title in objects:
                title += " (again)"
            objects[title] = content
        refusals = {_title(entry): why for entry in resources if (why := self._refusal(entry))}
        for resource in resources:
            status = {"refused": _title(resource) in refusals} | (
                {"ready": self._is_ready(resource)} if awaits_pods else {}
            )
            objects[_title(resource)] = Made(resource["metadata"]["uid"], {"status": status})
        made_uids = {entry["metadata"]["uid"] for entry in made}
        return Snapshot(
            objects,
            specs={_title(resource): resource.get("spec", {}) for resource in resources},
            refusals=refusals,
            others={(entry["kind"], name_of(entry)) for entry in found if entry["metadata"]["uid"] not in made_uids},
            pods=_daemon_pods(state) if awaits_pods else {},
            unready=tuple(filter(None, self._unready(state, resources))) if awaits_pods else (),
            overstated=dict(self._overstated(state, resources, awaits_pods)),
            doubled=_doubled(state) if awaits_pods else (),
            is_held_up=awaits_pods and (_is_held_up(state) or self._lacks_something(state, resources)),
        )

    def _is_made(self, entry: Object, namespace: str) -> bool:
        kind, metadata = entry["kind"], entry["metadata"]
        name = "" if "generateName" in metadata else metadata["name"]
        return kind not in self._resources and (
            kind == NODE.name
            or (kind, metadata["name"]) == ("Namespace", namespace)
            or "meta.helm.sh/release-name" in (metadata.get("annotations") or ())
            or any(owner["kind"] in self._resources for owner in owners_of(entry))
            or not self._created.isdisjoint((self._plurals.get(kind, ""), known) for known in (name, name_of(entry)))
        )

    def _normalised(self, entry: Object, namespace: str, renamed: Mapping[str, str]) -> tuple[str, Made]:
        kind = entry["kind"]
        given = without_features(entry["metadata"]) if kind == NODE.name else entry["metadata"]
        metadata = {key: given[key] for key in ("name", "namespace") if key in given}
        if "generateName" in given:
            metadata["name"] = given["generateName"] + "generated"
        for sort in ("labels", "annotations"):
            entries = given.get(sort) or {}
            metadata[sort] = {key: value for key, value in entries.items() if self._is_lasting(key, entries)}
        metadata["ownerReferences"] = owners_of(entry)
        content = {key: value for key, value in entry.items() if key != "status"} | {"metadata": metadata}
        if kind == NODE.name:
            content = {"apiVersion": "v1", "kind": kind, "metadata": metadata}
        elif kind == "Secret":
            content["data"] = {key: sha256(text.encode()).hexdigest() for key, text in entry.get("data", {}).items()}
        text = json.dumps(content)
        for varying, stable in renamed.items():
            text = text.replace(varying, stable)
        content = json.loads(_ALLOCATED.sub('"allocated": true', _UID.sub("UID", text)))
        home = metadata.get("namespace", namespace)
        return f"{kind} {'' if home == namespace else f'{home}/'}{name_of(content)}", Made(given["uid"], content)

    def _is_lasting(self, key: str, others: Collection[str]) -> bool:
        exceptions = (entry for entry in self._profile.get("volatile", ()) if entry.get("beside", key) in others)
        globs = (glob for exception in exceptions for glob in exception["keys"])
        return not (_BOOKKEEPING.search(key) or any(fnmatchcase(key, glob) for glob in globs))

    def _lacks_something(self, state: State, resources: list[Object]) -> bool:
        """A node is left to bring what is switched off, and a mock node brings nothing."""
        labels = {key for node in state.all(NODE) for key in labels_of(node)}
        given = {entry["kind"]: entry.get("spec", {}) for entry in resources}
        wanted = (entry["unless"] for entry in self._profile.get("left_to_nodes", ()) if entry["label"] in labels)
        switched_on = {".".join(path) for path, value in given_fields(given) if value is True}
        return not switched_on.issuperset(wanted)

    def _refusal(self, resource: Object) -> str:
        reading = self._profile["status"]
        for condition in resource.get("status", {}).get("conditions") or ():
            is_error = condition["type"] == reading["error_condition"] and condition["status"] == "True"
            if is_error and not any(fnmatchcase(condition["reason"], glob) for glob in reading["reasons_of_a_rollout"]):
                return str(condition.get("message") or condition["reason"])
        return ""

    def _is_ready(self, resource: Object) -> bool:
        reading = self._profile["status"]
        is_told = resource["kind"] not in reading.get("never_ready", ())
        return not is_told or resource.get("status", {}).get(reading["field"]) in reading["settled"]

    def _unready(self, state: State, resources: list[Object]) -> Iterable[str]:
        yield from (pod_problem(pod) for pod in state.ours(POD) if pod["status"].get("phase") != "Succeeded")
        yield from map(rollout_problem, state.ours(DAEMON_SET))
        yield from (f"{name_of(entry)} is rolling out" for entry in state.ours(DEPLOYMENT) if not is_current(entry))
        yield from (f"the {_title(entry)} is not ready" for entry in resources if not self._is_ready(entry))

    def _overstated(self, state: State, resources: list[Object], awaits_pods: bool) -> Iterable[tuple[str, str]]:
        reading = self._profile["status"]
        ready = {
            _title(entry) for entry in resources if entry.get("status", {}).get(reading["field"]) == reading["ready"]
        }
        for entry in resources:
            if _title(entry) in ready and (refusal := self._refusal(entry)):
                yield _title(entry), f"its error says: {refusal[:300]}"
        for daemon_set in state.ours(DAEMON_SET) if awaits_pods else ():
            wanted, running = (daemon_set["status"].get(key, 0) for key in ("desiredNumberScheduled", "numberReady"))
            for owner in ready & {f"{owner['kind']} {owner['name']}" for owner in owners_of(daemon_set)}:
                if running < wanted:
                    yield owner, f"{running} of the {wanted} pods of {name_of(daemon_set)} are"


def _follows_a_pod(entry: Object) -> bool:
    return any(owner["kind"] == POD.name for owner in owners_of(entry))


def _title(entry: Object) -> str:
    return f"{entry['kind']} {name_of(entry)}"


def _hashed_name(entry: Object) -> tuple[str, str] | None:
    """The ending that a workload has from its owner's uid, and one for it that is the same in every run."""
    suffix = _HASH.search(name_of(entry)) if entry["kind"] in WORKLOADS else None
    return (suffix[0], f"-of-{owners_of(entry)[0]['name']}") if suffix and owners_of(entry) else None


def _uids_in_names(resources: list[Object], made: list[Object]) -> dict[str, str]:
    """Objects that are named after the uids of two resources must not get one name."""
    uids = {uid for entry in made for uid in _UID.findall(name_of(entry))}
    return {uid: f"of-{name_of(entry)}" for entry in resources if (uid := entry["metadata"]["uid"]) in uids}


def _daemon_pods(state: State) -> dict[tuple[str, str], str]:
    return {
        (_HASH.sub("", owner["name"]), node_of(pod)): pod["metadata"]["uid"]
        for pod in state.ours(POD)
        for owner in owners_of(pod)
        if owner["kind"] == DAEMON_SET.name
    }


def _doubled(state: State) -> tuple[str, ...]:
    owners = defaultdict(set)
    for pod in (pod for pod in state.ours(POD) if not is_terminating(pod)):
        main = pod["spec"]["containers"][0]
        for owner in (owner for owner in owners_of(pod) if owner["kind"] == DAEMON_SET.name):
            owners[main["name"], main["image"].rpartition(":")[0], node_of(pod)].add(owner["uid"])
    return tuple(sorted({name for (name, _, node), uids in owners.items() if node and len(uids) > 1}))


def _is_held_up(state: State) -> bool:
    return any(stuck.on in ("image", "scheduling") for stuck in stuck_pods(state)) or any(
        entry["spec"]["updateStrategy"]["type"] == "OnDelete"
        and entry["status"].get("observedGeneration") == entry["metadata"]["generation"]
        and entry["status"].get("updatedNumberScheduled", 0) < entry["status"]["currentNumberScheduled"]
        for entry in state.ours(DAEMON_SET)
    )
