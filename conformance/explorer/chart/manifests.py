"""Judges rendered objects by themselves, whatever values they came from."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jsonschema import Draft4Validator

from conformance.explorer.chart.helm import Document, Place, value_at
from conformance.kube.api import Object
from conformance.oracles.consistency.objects import WORKLOAD_KINDS, Workload, inconsistency, without_nulls
from conformance.oracles.offences import Offence

_TEXT_KEYS = re.compile(r"name|namespace|value|image|key|path|mountPath|\w+Name|imagePullPolicy")
_TEXT_HOLDERS = ("labels", "annotations", "matchLabels", "nodeSelector", "data", "args", "command", "values")
_NAMESPACED = (*WORKLOAD_KINDS, "ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Secret", "Service")
_WITHOUT_THE_RELEASE = ("pre-install", "post-delete")  # when none of its ordinary objects exist
Flaw = tuple[Place, str, str]  # where, the sort, and what is wrong


def flaws(document: Document, schemas: Mapping[str, Object]) -> list[Flaw]:
    """What the API server would refuse or drop, as far as can be told without one."""
    found: list[Flaw] = [((key,), "a repeated key", f"{key} is there twice") for key in document.repeated_keys]
    if not (document.name or document.metadata.get("generateName")):
        found.append((("metadata", "name"), "no name", "its name is empty"))
    for place, value in document.scalars:
        is_free = document.kind in schemas and place[0] == "spec"
        holder = place[-2] if place[1:] else ""
        wants_text = holder in _TEXT_HOLDERS or _TEXT_KEYS.fullmatch(str(place[-1]))
        if wants_text and not is_free and not isinstance(value, str | None) and _is_built_in(document, place):
            found.append((place, "a wrong type", f"{value!r} is not of type 'string'"))
    if schema := schemas.get(document.kind):
        spec = without_nulls(document.content.get("spec") or {})
        found += [(place, "an unknown field", "the CRD has no such field") for place in _unknown(spec, schema)]
        for error in Draft4Validator(schema).iter_errors(_with_defaults(spec, schema)):
            sort = "a wrong type" if error.validator == "type" else "an invalid value"
            found.append((("spec", *error.absolute_path), sort, error.message[:200]))
        known = ("apiVersion", "kind", "metadata", "spec", "status")
        found += [((key,), "an unknown field", "it is outside spec") for key in document.content if key not in known]
    return found


def _is_built_in(document: Document, place: Place) -> bool:
    return document.kind in _NAMESPACED or place[0] in ("metadata", "subjects")


def _unknown(value: Any, schema: Object, place: Place = ("spec",)) -> Iterator[Place]:
    if isinstance(value, list):
        for index, entry in enumerate(value):
            yield from _unknown(entry, schema.get("items", {}), (*place, index))
    elif isinstance(value, dict) and "properties" in schema:
        for key, inner in value.items():
            if key in schema["properties"]:
                yield from _unknown(inner, schema["properties"][key], (*place, key))
            elif not schema.get("x-kubernetes-preserve-unknown-fields"):
                yield (*place, key)


def _with_defaults(value: Any, schema: Object) -> Any:
    if not (isinstance(value, dict) and (properties := schema.get("properties"))):
        return value
    defaults = {key: inner["default"] for key, inner in properties.items() if "default" in inner}
    return defaults | {key: _with_defaults(inner, properties.get(key, {})) for key, inner in value.items()}


def misplaced(documents: Sequence[Document], namespaces: Sequence[str], release: str) -> Iterator[Offence]:
    """`namespaces` has the release's and any that the values name."""
    homes = Counter(document.metadata.get("namespace") for document in documents if document.kind in _NAMESPACED)
    usual = next((home for home, _ in homes.most_common() if home in namespaces), None)
    for document in documents:
        if usual and document.kind in _NAMESPACED and not document.metadata.get("namespace"):
            expected = "it names its namespace like the others, for those who apply the output of helm template"
            yield inconsistency(f"{document.title} lacks a namespace", expected, "it has none")
        for place, value in document.scalars:
            named = re.findall(r"system:serviceaccount:([\w-]+):|\.([\w-]+)\.svc\b", str(value))
            given = [value] if place[-1] == "namespace" and value else [one or other for one, other in named]
            for namespace in given:
                if usual and namespace != usual and not str(namespace).startswith(("kube-", "openshift-")):
                    seen = f"{dotted(place)} names {namespace}"
                    yield inconsistency(f"{document.title} has a fixed namespace", f"it follows {usual}", seen)
            if place[-1] == "app.kubernetes.io/instance" and value != release:
                seen = f"{dotted(place)} is {value}"
                yield inconsistency(f"{document.title} has a fixed release name", f"it follows {release}", seen)


def _hook(document: Document) -> tuple[set[str], int]:
    annotations = document.metadata.get("annotations") or {}
    weight = str(annotations.get("helm.sh/hook-weight", 0))
    events = set(re.findall(r"[\w-]+", annotations.get("helm.sh/hook") or ""))
    return events, int(weight) if re.fullmatch(r"-?\d+", weight) else 0


def early_hooks(documents: Sequence[Document]) -> Iterator[Offence]:
    """A workload whose account or rights Helm has not made yet, or has already removed."""
    for job in (document for document in documents if document.kind in WORKLOAD_KINDS):
        (events, weight), account = _hook(job), Workload(job.content).spec.get("serviceAccountName")
        bindings = [
            document
            for document in documents
            if any(subject.get("name") == account for subject in document.content.get("subjects") or [])
        ]
        titles = {f"ServiceAccount {account}"}
        titles |= {
            " ".join(str(value_at(found.content, ("roleRef", key))) for key in ("kind", "name")) for found in bindings
        }
        for needed in (*bindings, *(document for document in documents if document.title in titles)):
            its_events, its_weight = _hook(needed)
            if its_events:
                is_there = bool(events) and events <= its_events and its_weight <= weight
            else:
                is_there = events.isdisjoint(_WITHOUT_THE_RELEASE)
            is_shared = needed.kind != "ServiceAccount" and bool(its_events) and events.isdisjoint(its_events)
            if not is_there and not (is_shared and len(bindings) > 1):
                seen = f"it runs at {sorted(events) or 'install'}, when Helm has no {needed.title}"
                yield inconsistency(f"{job.title} runs without its account", "what it needs is there first", seen)


def forgotten_definitions(documents: Sequence[Document], files: Sequence[str]) -> Iterator[Offence]:
    """Helm never upgrades or removes CRDs, so a hook that does must know them all."""
    for job in (document for document in documents if document.kind == "Job"):
        missing = [file for file in files if file not in job.text]
        if 0 < len(missing) < len(files):
            expected, seen = "it handles each CRD of the chart", f"it does not name {', '.join(missing)}"
            yield inconsistency(f"{job.title} leaves out CRDs", expected, seen, *missing)


def dotted(place: Sequence[str | int]) -> str:
    return ".".join(key for key in place if isinstance(key, str))
