"""One that lacks what all its peers have."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from conformance.invariants.invariant import stable_name
from conformance.kube.api import Object
from conformance.kube.objects import labels_of, owners_of
from conformance.oracles.consistency.objects import PROBES, Objects, Workload, host_path, inconsistency
from conformance.oracles.offences import Offence

Trait = tuple[str, str]  # a sort, such as "tolerations", and which one
_FEWEST_PEERS = 3  # fewer agree by chance
_Groups = dict[Hashable, dict[str, set[Trait]]]  # the traits of each member, by the name of its workload


def _odd_ones(groups: _Groups, peers: str, fewest: int = _FEWEST_PEERS) -> Iterator[Offence]:
    for members in groups.values():
        for name, traits in members.items() if len(members) > fewest else ():
            others = {other: held for other, held in members.items() if other != name}
            for sort, which in sorted(set.intersection(*others.values()) - traits):
                expected = f"{name} has what {peers} have: {', '.join(sorted(others)[:4])}"
                seen = f"it alone lacks {sort} {which}".strip()
                yield inconsistency(f"{name} lacks {sort}", expected, seen, *filter(None, [which]))


def _add(groups: _Groups, group: Hashable, name: str, traits: set[Trait]) -> None:
    groups.setdefault(group, {}).setdefault(name, set()).update(traits)


def _traits(workload: Workload) -> set[Trait]:
    spec, metadata = workload.spec, workload.template.get("metadata", {})
    keyed: Mapping[str, Object] = {
        "labels": labels_of(workload.whole),
        "pod labels": workload.labels,
        "pod annotations": metadata.get("annotations", {}),
        "podSecurityContext": spec.get("securityContext", {}),
    }
    return {
        *((sort, key) for sort, keys in keyed.items() for key in keys),
        *(("tolerations", toleration.get("key", "")) for toleration in spec.get("tolerations", [])),
        *(("imagePullSecrets", secret.get("name", "")) for secret in spec.get("imagePullSecrets", [])),
        *((field, "") for field in ("priorityClassName", "serviceAccountName") if spec.get(field)),
        *([("a choice of nodes", "")] if spec.get("nodeSelector") or spec.get("affinity") else []),
    }


def _workloads(objects: Objects) -> Iterator[Offence]:
    groups: _Groups = {}
    for workload in objects.workloads:
        owners = tuple(owner.get("kind") for owner in owners_of(workload.whole))
        _add(groups, (workload.whole["kind"], owners), workload.name, _traits(workload))
    return _odd_ones(groups, "the other workloads of its owner")


def _owners(objects: Objects) -> Iterator[Offence]:
    """Helm removes its own objects. Any other stays behind unless it has an owner."""
    groups: _Groups = {}
    for found in objects.all:
        is_helms = "meta.helm.sh/release-name" in found["metadata"].get("annotations", {})
        name = f"{found['kind']} {stable_name(found)}"
        if not is_helms and (found["kind"], found["metadata"].get("name")) not in objects.present:
            _add(groups, found["kind"], name, {("an owner", "")} if owners_of(found) else set())
    return _odd_ones(groups, "the others of its kind")


def _mounts(objects: Objects) -> Iterator[Offence]:
    groups: _Groups = {}
    for workload, container in objects.containers():
        for mount, volume in workload.mounts(container):
            if path := host_path(volume):
                traits = {("readOnly", path)} if mount.get("readOnly") else set()
                traits |= {("mountPropagation", path)} if mount.get("mountPropagation", "None") != "None" else set()
                _add(groups, path, f"{workload.name}/{container.get('name')}", traits)
    return _odd_ones(groups, "the other containers that mount this path")


def _namesakes(objects: Objects) -> Iterator[Offence]:
    """Containers with one name and one command do the same job in different pods."""
    groups: _Groups = {}
    for workload, container in objects.containers():
        traits = {("a variable", variable.get("name", "")) for variable in container.get("env", [])}
        paths = [mount.get("mountPath", "") for mount in container.get("volumeMounts", [])]
        traits |= {("a mount", "/".join(path.split("/")[:3])) for path in paths}  # one may mount less of a folder
        traits |= {("securityContext", key) for key, value in container.get("securityContext", {}).items() if value}
        traits |= {(field, "") for field in (*PROBES, "lifecycle") if container.get(field)}
        job = repr([container.get(field) for field in ("name", "command", "args")])
        _add(groups, job, f"{workload.name}/{container.get('name')}", traits)
    return _odd_ones(groups, "the same containers of other pods", fewest=2)


def _downward_variables(objects: Objects) -> Iterator[Offence]:
    groups: _Groups = {}
    for workload, container in objects.containers():
        for variable in container.get("env", []):
            if field := variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath"):
                _add(groups, variable.get("name"), workload.name, {(f"the usual {variable.get('name')}", field)})
    return _odd_ones(groups, "the others with this variable", fewest=2)


def _empty_variables(objects: Objects) -> Iterator[Offence]:
    groups: _Groups = {}
    for workload, container in objects.containers():
        for variable in container.get("env", []):
            name = variable.get("name", "")
            traits = {("a value", name)} if variable.get("value") or variable.get("valueFrom") else set()
            _add(groups, (workload.name, name), f"{workload.name}/{container.get('name')}", traits)
    return _odd_ones(groups, "the other containers of its pod", fewest=2)


def _pull_policies(objects: Objects) -> Iterator[Offence]:
    for workload in objects.workloads:
        policies: dict[str, dict[str, str]] = defaultdict(dict)
        for container in workload.containers:
            image = str(container.get("image", ""))
            usual = "Always" if image.endswith(":latest") or ":" not in image.rpartition("/")[2] else "IfNotPresent"
            policies[image][container.get("name", "")] = container.get("imagePullPolicy") or usual
        for by_container in policies.values():
            if len(set(by_container.values())) > 1:
                seen = ", ".join(f"{name} has {policy}" for name, policy in by_container.items())
                yield inconsistency(f"{workload.name} mixes pull policies", "one image has one policy in a pod", seen)


CHECKS = (_workloads, _owners, _mounts, _namesakes, _downward_variables, _empty_variables, _pull_policies)
