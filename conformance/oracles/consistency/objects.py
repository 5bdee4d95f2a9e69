"""The objects of an installation, as the checks read them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from conformance.invariants.invariant import stable_name
from conformance.kube.api import Object
from conformance.oracles.offences import Offence
from conformance.oracles.snapshots import without_pools
from conformance.verdicts import slug

WORKLOAD_KINDS = ("DaemonSet", "Deployment", "StatefulSet", "Job", "CronJob")
PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
_BUILT_IN = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    *(("ClusterRole", name) for name in ("cluster-admin", "admin", "edit", "view")),
    ("Role", "extension-apiserver-authentication-reader"),
}


@dataclass(frozen=True, eq=False)
class Workload:
    whole: Object

    @cached_property
    def name(self) -> str:
        return stable_name(self.whole)

    @property
    def namespace(self) -> str:
        return namespace_of(self.whole)

    @cached_property
    def template(self) -> Object:
        spec = self.whole.get("spec", {})
        return dict(spec.get("jobTemplate", {}).get("spec", spec).get("template", {}))

    @cached_property
    def spec(self) -> Object:
        return dict(self.template.get("spec", {}))

    @cached_property
    def labels(self) -> dict[str, str]:
        return dict(self.template.get("metadata", {}).get("labels", {}))

    @cached_property
    def containers(self) -> list[Object]:
        return [*self.spec.get("initContainers", []), *self.spec.get("containers", [])]

    @cached_property
    def volumes(self) -> dict[str, Object]:
        return {volume.get("name", ""): volume for volume in self.spec.get("volumes", [])}

    @property
    def ports(self) -> list[Object]:
        return [port for container in self.containers for port in container.get("ports", [])]

    def mounts(self, container: Object) -> Iterator[tuple[Object, Object]]:
        """Each with its volume."""
        for mount in container.get("volumeMounts", []):
            yield mount, self.volumes.get(mount.get("name", ""), {})


class Objects:
    def __init__(self, objects: Sequence[Object], present: Collection[tuple[str, str]]) -> None:
        self._by_kind: dict[str, list[Object]] = defaultdict(list)
        self.all = [without_nulls(found) for found in objects if found["kind"] != "CustomResourceDefinition"]
        for found in self.all:
            self._by_kind[found["kind"]].append(found)
        issued = {("Secret", found.get("spec", {}).get("secretName")) for found in self.of("Certificate")}
        self.present = {*present, *issued, *_BUILT_IN}
        self.workloads = [Workload(found) for found in self.of(*WORKLOAD_KINDS)]

    def of(self, *kinds: str) -> list[Object]:
        return [found for kind in kinds for found in self._by_kind.get(kind, [])]

    def find(self, kind: str, name: str, namespace: str = "") -> Object | None:
        namesakes = (found for found in self.of(kind) if found["metadata"].get("name") == name)
        return next((found for found in namesakes if are_together(namespace_of(found), namespace)), None)

    def has(self, kind: str, name: str, namespace: str = "") -> bool:
        return (kind, name) in self.present or name.startswith("system:") or bool(self.find(kind, name, namespace))

    def containers(self) -> Iterator[tuple[Workload, Object]]:
        return ((workload, container) for workload in self.workloads for container in workload.containers)


def inconsistency(subject: str, expected: str, seen: str, *inputs: str, breaks_pod: bool = False) -> Offence:
    subject, inputs = shortened(without_pools(subject)), tuple(map(without_pools, inputs))
    return Offence("consistency", subject, expected, seen, "required" if breaks_pod else "advisory", inputs)


def shortened(subject: str) -> str:
    """An offence's name is cut at its end, where the subject says what is wrong. This cuts long names instead."""
    words = subject.split()
    while slug(" ".join(words)) == slug(" ".join([*words, "end"])):
        longest = max(words, key=len)
        if not (rest := re.sub(r"^[^-.]*[-.]?", "", longest)):
            break
        words[words.index(longest)] = rest
    return " ".join(words)


def namespace_of(found: Object) -> str:
    return str(found["metadata"].get("namespace", ""))


def are_together(one: str, other: str) -> bool:
    """A rendered object without a namespace goes to the release's."""
    return one == other or not (one and other)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def host_path(volume: Object) -> str:
    return str(PurePosixPath(volume["hostPath"].get("path", ""))) if "hostPath" in volume else ""


def selects(selector: Object, labels: dict[str, str]) -> bool:
    def holds(term: Object) -> bool:
        is_met = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        return is_met == (term["operator"] in ("In", "Exists"))

    matches = selector.get("matchLabels", {}).items() <= labels.items()
    return matches and all(map(holds, selector.get("matchExpressions", [])))


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: without_nulls(inner) for key, inner in value.items() if inner is not None and key != "managedFields"
        }
    return [without_nulls(entry) for entry in value if entry is not None] if isinstance(value, list) else value
