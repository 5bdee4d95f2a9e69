"""Compares the chart with the rest of its checkout."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from conformance.kube.api import Object
from conformance.oracles.consistency.objects import Objects, inconsistency, without_nulls
from conformance.oracles.consistency.roles import Right, allows, rights_in, rights_of
from conformance.oracles.inventory import differences
from conformance.oracles.offences import Offence

_LOADER = yaml.CSafeLoader


def _documents(checkout: Path, globs: Sequence[str], kinds: str) -> Iterator[tuple[str, Object]]:
    """Of a template, all branches count. What is no YAML even so is passed over."""
    for file in sorted(file for glob in globs for file in checkout.glob(glob) if file.is_file()):
        for text in re.split(r"(?m)^---\s*$", file.read_text(errors="replace")):
            if re.search(rf"(?m)^kind: ({kinds})\s*$", text):
                plain = re.sub(r"\{\{.*?\}\}", "TEMPLATED", re.sub(r"(?m)^\s*\{\{.*\}\}\s*$", "", text))
                try:
                    yield str(file.relative_to(checkout)), without_nulls(yaml.load(plain, _LOADER))
                except yaml.YAMLError:
                    continue


def ungrantable_rights(checkout: Path, globs: Sequence[str], renders: Sequence[list[Object]]) -> Iterator[Offence]:
    """Kubernetes lets an account grant only what it holds. Here it is enough to hold it in one of the renders."""
    held: dict[bool, set[Right]] = {True: set(), False: set()}
    for objects in (Objects(rendered, ()) for rendered in renders):
        for workload in (workload for workload in objects.workloads if workload.whole["kind"] == "Deployment"):
            for cluster_wide, rights in held.items():
                rights |= rights_of(objects, workload.spec.get("serviceAccountName", ""), cluster_wide)
    for file, role in _documents(checkout, globs, "Role|ClusterRole"):
        rights, plural = held[role["kind"] == "ClusterRole"], f"{role['kind'].lower()}s"
        if not held[False] or allows(rights, ("rbac.authorization.k8s.io", plural, "escalate", "")):
            continue
        for right in sorted(rights_in(role)):
            if not allows(rights, right) and "TEMPLATED" not in "".join(right):
                _, resource, verb, _ = right
                expected = "the controller holds each right that its own roles grant, or it cannot create them"
                seen = f"{file} grants {verb} on {resource}, which the chart does not give the controller"
                yield inconsistency(f"controller cannot grant {resource}", expected, seen, f"{verb} {resource}")


def differing_definitions(checkout: Path, globs: Sequence[str], own: Sequence[Object]) -> Iterator[Offence]:
    specs = {definition["metadata"]["name"]: _meaning(definition["spec"]) for definition in own}
    for file, copy in _documents(checkout, globs, "CustomResourceDefinition"):
        name = copy["metadata"]["name"]
        if name in specs and (found := list(differences(_meaning(copy["spec"]), specs[name]))):
            changes = tuple(re.sub(r".*openAPIV3Schema\.|properties\.|^: ", "", change) for change in found[:20])
            expected, seen = f"the chart's CRD equals {file}", f"in the chart's, {changes[0]}"
            yield Offence("agreement", f"CRD {name} differs from its copy", expected, seen, inputs=changes)


def _meaning(value: Any) -> Any:
    if isinstance(value, dict):
        wording = [key for key in ("description",) if isinstance(value.get(key), str)]
        return {key: _meaning(inner) for key, inner in value.items() if key not in wording and inner is not None}
    return list(map(_meaning, value)) if isinstance(value, list) else value
