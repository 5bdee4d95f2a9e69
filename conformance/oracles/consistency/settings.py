"""Settings that contradict each other, or that a template left unfinished."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from conformance.invariants.invariant import stable_name
from conformance.kube.api import Object
from conformance.oracles.consistency.objects import PROBES, Objects, Workload, inconsistency
from conformance.oracles.offences import Offence

_RESIDUE = re.compile(r"<no value>|<nil>|%!\w?\(|\bmap\[\w*[:\]]|\b(?:FILLED BY|CHANGE_?ME|REPLACE_?ME)\b")
_IMAGE = re.compile(r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@\w+:[0-9a-f]{32,})?")


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for entry in value:
            yield from _texts(entry, key)
    elif isinstance(value, dict):
        for inner, entry in value.items():
            if inner not in ("status", "kubectl.kubernetes.io/last-applied-configuration"):
                yield from _texts(entry, str(value.get("name", inner)) if inner == "value" else inner)


def _residue(objects: Objects) -> Iterator[Offence]:
    for found in objects.all:
        for key, text in _texts(found) if _RESIDUE.search(repr(found)) else ():
            if residue := _RESIDUE.search(text):
                subject = f"{found['kind']} {stable_name(found)} has template residue"
                yield inconsistency(subject, "every placeholder is filled", f"{key} holds {residue[0]!r}", key)


def _images(objects: Objects) -> Iterator[Offence]:
    for workload, container in objects.containers():
        if not _IMAGE.fullmatch(image := str(container.get("image", ""))):
            subject, seen = f"{workload.name} has a malformed image", f"{container.get('name')} has {image!r}"
            yield inconsistency(subject, "each image is a valid reference", seen, breaks_pod=True)


def _repetitions(objects: Objects) -> Iterator[Offence]:
    for workload, container in objects.containers():
        definitions = defaultdict(set)
        for variable in container.get("env", []):
            definitions[variable.get("name", "")].add(repr(variable.get("valueFrom") or variable.get("value", "")))
        for name in (name for name, values in definitions.items() if len(values) > 1):
            seen = f"{container.get('name')} defines {name} twice, differently"
            yield inconsistency(f"{workload.name} repeats a variable", "each variable has one value", seen, name)
        paths = [mount.get("mountPath", "") for mount in container.get("volumeMounts", [])]
        for path in sorted({path for path in paths if paths.count(path) > 1}):
            subject, seen = f"{workload.name} repeats a mount path", f"{container.get('name')} mounts {path} twice"
            yield inconsistency(subject, "each path has one mount", seen, path, breaks_pod=True)
    titles = [
        (found["kind"], found["metadata"].get("namespace"), found["metadata"].get("name")) for found in objects.all
    ]
    for kind, _, name in {title for title in titles if title[2] and titles.count(title) > 1}:
        yield inconsistency(f"{kind} {name} is there twice", "each object has its own name", "two have this one")


def _listening(container: Object) -> set[tuple[int, str]]:
    """What a container declares, and where it is probed."""
    ports = {(port.get("containerPort"), port.get("protocol", "TCP")) for port in container.get("ports", [])}
    handlers = [container.get(probe, {}).get(way, {}) for probe in PROBES for way in ("httpGet", "tcpSocket", "grpc")]
    ports |= {(handler.get("port"), "TCP") for handler in handlers}
    return {(number, protocol) for number, protocol in ports if isinstance(number, int)}


def _host_ports(workload: Workload) -> set[tuple[int, str]]:
    if workload.spec.get("hostNetwork"):
        return {port for container in workload.spec.get("containers", []) for port in _listening(container)}
    return {(port["hostPort"], port.get("protocol", "TCP")) for port in workload.ports if port.get("hostPort")}


def _shared_ports(objects: Objects) -> Iterator[Offence]:
    expected = "each port has one listener"
    for workload in objects.workloads:
        for one, other in combinations(workload.spec.get("containers", []), 2):
            for number, _ in sorted(_listening(one) & _listening(other)):
                seen = f"{one.get('name')} and {other.get('name')} both use the port {number}"
                yield inconsistency(f"{workload.name} uses a port twice", expected, seen)
    on_hosts = sorted(filter(_host_ports, objects.workloads), key=lambda workload: workload.name)
    for first, second in combinations(on_hosts, 2):
        wanted, others = first.spec.get("nodeSelector", {}), second.spec.get("nodeSelector", {})
        if first.name != second.name and all(others.get(key, value) == value for key, value in wanted.items()):
            for number, _ in sorted(_host_ports(first) & _host_ports(second)):
                seen = f"both take the port {number} of a node"
                yield inconsistency(f"{first.name} and {second.name} share a host port", expected, seen)


def _privileges(objects: Objects) -> Iterator[Offence]:
    for workload, container in objects.containers():
        context = workload.spec.get("securityContext", {}) | container.get("securityContext", {})
        is_shared = any(mount.get("mountPropagation") == "Bidirectional" for mount, _ in workload.mounts(container))
        if is_shared and not context.get("privileged"):
            subject, expected = f"{workload.name} shares mounts unprivileged", "Bidirectional mounts are privileged"
            yield inconsistency(subject, expected, f"{container.get('name')} is not", breaks_pod=True)
        if context.get("runAsNonRoot") and context.get("runAsUser") == 0:
            subject, seen = f"{workload.name} runs as forbidden root", f"{container.get('name')} has runAsUser 0"
            yield inconsistency(subject, "runAsNonRoot goes with another user", seen, breaks_pod=True)


def _name_resolution(objects: Objects) -> Iterator[Offence]:
    """In the node's network, a pod asks the node's DNS unless it says otherwise."""
    services = {found["metadata"].get("name") for found in objects.of("Service")}
    for workload, container in objects.containers():
        if workload.spec.get("hostNetwork") and workload.spec.get("dnsPolicy", "ClusterFirst") == "ClusterFirst":
            for variable in container.get("env", []):
                address = re.fullmatch(r"(?:\w+://)?([\w-]+)[\w.-]*:\d+.*", str(variable.get("value", "")))
                if address and address[1] in services:
                    seen = f"it has hostNetwork without ClusterFirstWithHostNet, and calls {address[0]}"
                    yield inconsistency(f"{workload.name} cannot resolve a Service", "it uses the cluster's DNS", seen)


CHECKS = (_residue, _images, _repetitions, _shared_ports, _privileges, _name_resolution)
