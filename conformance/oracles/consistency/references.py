"""References to nothing."""

import re
from collections.abc import Iterator

from conformance.invariants.invariant import stable_name
from conformance.kube.api import Object
from conformance.kube.objects import labels_of
from conformance.oracles.consistency.objects import (
    PROBES,
    Objects,
    Workload,
    are_together,
    inconsistency,
    namespace_of,
    selects,
)
from conformance.oracles.offences import Offence

_VARIABLE = re.compile(r"(?<!\$)\$\(([A-Z][A-Z0-9_]*)\)")


def _named_objects(workload: Workload) -> Iterator[tuple[str, str, list[str]]]:
    """The kind and name of each object that its pods cannot start without, and the keys that they need."""
    spec = workload.spec
    for kind, field in (("ServiceAccount", "serviceAccountName"), ("RuntimeClass", "runtimeClassName")):
        if spec.get(field):
            yield kind, spec[field], []
    for claim in spec.get("resourceClaims", []):
        if name := claim.get("resourceClaimTemplateName"):
            yield "ResourceClaimTemplate", name, []
    mounts = [mount for container in workload.containers for mount in container.get("volumeMounts", [])]
    for kind, field in (("ConfigMap", "configMap"), ("Secret", "secret")):
        for name, volume in workload.volumes.items():
            files = [mount["subPath"] for mount in mounts if mount.get("name") == name and mount.get("subPath")]
            for source in (volume, *volume.get("projected", {}).get("sources", [])):
                if field in source and not source[field].get("optional"):
                    keys = [item.get("key", "") for item in source[field].get("items", [])]
                    named = source[field].get("name") or source[field].get("secretName", "")
                    yield kind, named, keys or (files if source is volume else [])
        for container in workload.containers:
            uses = [source.get(f"{field}Ref") for source in container.get("envFrom", [])]
            uses += [variable.get("valueFrom", {}).get(f"{field}KeyRef") for variable in container.get("env", [])]
            for use in uses:
                if use and not use.get("optional"):
                    yield kind, use.get("name", ""), [use["key"]] if "key" in use else []


def _missing_objects(objects: Objects) -> Iterator[Offence]:
    for workload in objects.workloads:
        for kind, name, keys in _named_objects(workload):
            if not objects.has(kind, name, workload.namespace):
                expected, seen = f"the {kind} that {workload.name} names exists", f"there is no {kind} {name!r}"
                yield inconsistency(f"{workload.name} names a missing {kind}", expected, seen, name, breaks_pod=True)
            elif found := objects.find(kind, name, workload.namespace):
                held = {key for part in ("data", "binaryData", "stringData") for key in found.get(part, {})}
                for key in sorted(set(keys) - held):
                    expected, seen = f"the {kind} {name} has the key {key}", f"it has {sorted(held)}"
                    yield inconsistency(f"{workload.name} names a missing key", expected, seen, key, breaks_pod=True)


def _within_pods(objects: Objects) -> Iterator[Offence]:
    for workload in objects.workloads:
        mounted = {
            use.get("name", "")
            for container in workload.containers
            for use in (*container.get("volumeMounts", []), *container.get("volumeDevices", []))
        }
        claims = {claim.get("name", "") for claim in workload.spec.get("resourceClaims", [])}
        claimed = {
            claim.get("name", "")
            for container in workload.containers
            for claim in container.get("resources", {}).get("claims", [])
        }
        for sort, declared, used in (("volume", set(workload.volumes), mounted), ("claim", claims, claimed)):
            for name in sorted(used - declared):
                subject, seen = f"{workload.name} uses an undeclared {sort}", f"the pod has no {sort} {name}"
                yield inconsistency(subject, f"each {sort} that is used is declared", seen, name, breaks_pod=True)
            for name in sorted(declared - used):
                subject, seen = f"{workload.name} has an unused {sort}", f"no container uses {name}"
                yield inconsistency(subject, f"each {sort} of {workload.name} is used", seen, name)
        default = workload.template.get("metadata", {}).get("annotations", {})
        name = default.get("kubectl.kubernetes.io/default-container")
        if name and name not in [container.get("name") for container in workload.containers]:
            subject = f"{workload.name} names a missing default container"
            yield inconsistency(subject, "the default container exists", f"there is no container {name}")


def _probed_ports(objects: Objects) -> Iterator[Offence]:
    for workload, container in objects.containers():
        names = [port.get("name") for port in container.get("ports", [])]
        for probe in PROBES:
            for handler in ("httpGet", "tcpSocket"):
                port = container.get(probe, {}).get(handler, {}).get("port")
                if isinstance(port, str) and not port.isdigit() and port not in names:
                    subject, expected = f"{workload.name} probes a missing port", f"the {probe} names a port"
                    seen = f"{container.get('name')} has no port {port}"
                    yield inconsistency(subject, expected, seen, port, breaks_pod=True)


def _variables(objects: Objects) -> Iterator[Offence]:
    """The kubelet expands a variable only if the list defines it earlier."""
    for workload, container in objects.containers():
        if container.get("envFrom"):
            continue
        defined: set[str] = set()
        unknown: list[str] = []
        for variable in container.get("env", []):
            unknown += set(_VARIABLE.findall(str(variable.get("value", "")))) - defined
            defined.add(variable.get("name", ""))
        words = " ".join(map(str, [*container.get("command", []), *container.get("args", [])]))
        for name in sorted({*unknown, *set(_VARIABLE.findall(words)) - defined}):
            if not re.search(r"_SERVICE_(HOST|PORT)", name):  # the kubelet adds those
                seen = f"{container.get('name')} uses $({name}), which its env defines nowhere or later"
                yield inconsistency(f"{workload.name} uses undefined {name}", "each $(VARIABLE) is expanded", seen)


def _selected(objects: Objects, selector: Object, namespace: str) -> list[Workload]:
    nearby = (workload for workload in objects.workloads if are_together(workload.namespace, namespace))
    return [workload for workload in nearby if selects(selector, workload.labels)]


def _selectors(objects: Objects) -> Iterator[Offence]:
    fields = {"Service": "selector", "NetworkPolicy": "podSelector", "PodDisruptionBudget": "selector"}
    for found in objects.of(*fields):
        kind, name, selector = found["kind"], stable_name(found), found.get("spec", {}).get(fields[found["kind"]])
        if not selector or ("Deployment", name) in objects.present:
            continue
        chosen = _selected(objects, {"matchLabels": selector} if kind == "Service" else selector, namespace_of(found))
        if not chosen:
            yield inconsistency(f"{kind} {name} selects nothing", "it selects pods", f"no pod matches {selector}")
        ports = [port for workload in chosen for port in workload.ports]
        offered = {port.get(key) for port in ports for key in ("name", "containerPort")}
        for port in found["spec"].get("ports", []) if chosen else []:
            target = port.get("targetPort", port.get("port"))
            if target not in offered and (ports or isinstance(target, str)):
                seen = f"the pods of {chosen[0].name} declare no port {target}"
                yield inconsistency(f"Service {name} names a missing port", "it leads to a port of its pods", seen)


def _own_selectors(objects: Objects) -> Iterator[Offence]:
    for workload in objects.workloads:
        if workload.whole["kind"] == "Job" or not (selector := workload.whole.get("spec", {}).get("selector")):
            continue
        chosen = _selected(objects, selector, workload.namespace)
        if workload not in chosen:
            subject, seen = f"{workload.name} does not select its pods", f"{selector} does not match {workload.labels}"
            yield inconsistency(subject, "a workload selects its own pods", seen, breaks_pod=True)
        for other in chosen:
            if other.name != workload.name:
                expected, seen = "a workload selects only its own pods", f"{workload.name} selects {other.name}'s"
                yield inconsistency("selectors of workloads overlap", expected, seen, workload.name)


def _monitors(objects: Objects) -> Iterator[Offence]:
    for monitor in objects.of("ServiceMonitor"):
        name, spec = stable_name(monitor), monitor.get("spec", {})
        scope = spec.get("namespaceSelector", {})
        namespaces = [""] if scope.get("any") else scope.get("matchNames") or [namespace_of(monitor)]
        services = [
            service
            for service in objects.of("Service")
            if selects(spec.get("selector", {}), labels_of(service))
            and any(are_together(namespace_of(service), namespace) for namespace in namespaces)
        ]
        if not services:
            seen = f"no Service in {namespaces} matches {spec.get('selector')}"
            yield inconsistency(f"ServiceMonitor {name} selects nothing", "it selects a Service", seen)
            continue
        ports = {port.get("name") for service in services for port in service.get("spec", {}).get("ports", [])}
        for port in {endpoint["port"] for endpoint in spec.get("endpoints", []) if "port" in endpoint} - ports:
            subject = f"ServiceMonitor {name} names a missing port"
            yield inconsistency(subject, "it names a port of its Service", f"the Service has no port {port}", port)


def _other_references(objects: Objects) -> Iterator[tuple[Object, str, str, str]]:
    for found in objects.of("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
        for webhook in found.get("webhooks", []):
            if service := webhook.get("clientConfig", {}).get("service"):
                yield found, "Service", service.get("name", ""), service.get("namespace", "")
        if source := found["metadata"].get("annotations", {}).get("cert-manager.io/inject-ca-from"):
            yield found, "Certificate", source.partition("/")[2], source.partition("/")[0]
    for found in objects.of("ValidatingAdmissionPolicyBinding"):
        yield found, "ValidatingAdmissionPolicy", found.get("spec", {}).get("policyName", ""), ""
    for found in objects.of("Certificate"):
        issuer = found.get("spec", {}).get("issuerRef", {})
        yield found, issuer.get("kind", "Issuer"), issuer.get("name", ""), namespace_of(found)
    for found in objects.of("ResourceClaimTemplate"):
        for request in found.get("spec", {}).get("spec", {}).get("devices", {}).get("requests", []):
            if name := request.get("exactly", request).get("deviceClassName"):
                yield found, "DeviceClass", name, ""


def _missing_for_others(objects: Objects) -> Iterator[Offence]:
    for found, kind, name, namespace in _other_references(objects):
        if not objects.has(kind, name, namespace):
            subject = f"{stable_name(found)} names a missing {kind}"
            seen = f"there is no {kind} {name!r}" + f" in {namespace}" * bool(namespace)
            yield inconsistency(subject, f"the {kind} that this {found['kind']} names exists", seen, name)


CHECKS = (
    _missing_objects,
    _within_pods,
    _probed_ports,
    _variables,
    _selectors,
    _own_selectors,
    _monitors,
    _missing_for_others,
)
