"""Turns a snapshot into facts that two builds can be compared by: one value for each path of each object."""

import base64
import gzip
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import yaml

from conformance.kube.api import Object
from conformance.kube.objects import labels_of
from conformance.oracles.snapshots import Made, Path, Snapshot, flattened
from conformance.targets.schemas import given_fields
from conformance.targets.target import Target

Facts = dict[Path, Any]
RIGHTS, ORDER = "may", "order"
CHART, FIELDS, HOOK, RESTARTS = "Chart", "CRD", "Hook", "Restarts"  # kinds of title that are no objects
_VERSION_OR_DIGEST = re.compile(r"(?i)(version|tag|helm\.sh/chart|.*/version|.*(digest|hash|checksum)[^ ]*)")
_OF_A_SCHEMA = ("type", "default", "enum", "required", "minimum", "maximum", "pattern", "x-kubernetes-validations")


class FactFinder:
    def __init__(self, mask: Callable[[str], str], nodes: Sequence[str]) -> None:
        self._mask = mask
        self._nodes = {node: f"gpu-node-{number}" for number, node in reversed([*enumerate(nodes, start=1)])}
        self._known: dict[str, tuple[Made, Facts]] = {}

    def of_snapshot(self, snapshot: Snapshot, before: Snapshot | None) -> dict[str, Facts]:
        for title, made in snapshot.objects.items():
            if title not in self._known or self._known[title][0] is not made:
                self._known[title] = made, self._of_object(made.content)
        facts = {self._text(title): self._known[title][1] for title in snapshot.objects}
        for title in snapshot.overstated:
            facts[title] = facts[title] | {("status", "overstated"): True}
        return facts | {RESTARTS: {(title,): True for title in _restarted(before or snapshot, snapshot)}}

    def of_target(self, target: Target, secrets: Iterable[Object]) -> dict[str, Facts]:
        """What the chart declares. `secrets` are those of its namespace, where Helm keeps the hooks."""
        defaults = {
            path: value
            for path, value in given_fields(target.default_values)
            if not value or not isinstance(value, dict)
        }
        facts = {f"{CHART} defaults": {path: value for path, value in defaults.items() if not _is_a_version(path)}}
        facts |= {f"{FIELDS} {kind}": dict(_fields(schema)) for kind, schema in target.schemas.items()}
        return facts | {
            f"{HOOK} {hook['kind']} {hook['metadata']['name']}": self._of_object(hook) for hook in _hooks(secrets)
        }

    def _of_object(self, content: Object) -> Facts:
        facts: Facts = {(RIGHTS, right): True for rule in content.get("rules") or () for right in _rights(rule)}
        for path, value in flattened(_with_whole_lists({key: content[key] for key in content if key != "rules"})):
            is_the_clusters = content.get("kind") == "Node" and "kubernetes.io/" in path[-1]
            is_generated = content.get("kind") == "Secret" and path[0] == "data"
            if not is_the_clusters:
                value = "…" if is_generated or _is_a_version(path) else value
                facts[path] = [*map(self._text, value)] if isinstance(value, tuple) else self._text(value)
        return facts

    def _text(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        for name, usual in self._nodes.items():
            value = value.replace(name, usual)
        return self._mask(re.sub(r"sha256:[0-9a-f]{64}", "sha256:…", value))


def _with_whole_lists(value: Any) -> Any:
    """A list of plain values is one fact, so that a new argument does not shift the others."""
    if isinstance(value, dict):
        inner = {name: _with_whole_lists(entry) for name, entry in value.items()}
        first = value.get("initContainers")
        return inner | ({ORDER: tuple(container["name"] for container in first)} if first else {})
    if isinstance(value, list):
        return (
            [*map(_with_whole_lists, value)]
            if any(isinstance(entry, dict) for entry in value)
            else tuple(value) or None
        )
    return value


def _is_a_version(path: Path) -> bool:
    name = path[-2].strip("[]") if path[-1] == "value" and path[1:] else path[-1]
    return bool(_VERSION_OR_DIGEST.fullmatch(str(name)))


def _rights(rule: Object) -> Iterator[str]:
    resources = product(rule.get("resources") or (), rule.get("apiGroups") or ())
    subjects = [*(".".join(filter(None, pair)) for pair in resources), *(rule.get("nonResourceURLs") or ())]
    for parts in product(rule.get("verbs") or (), subjects, rule.get("resourceNames") or [""]):
        yield " ".join(filter(None, parts))


def _fields(schema: Object, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each field's own facts are under keys that no field can have."""
    yield from (((*above, f"({key})"), schema[key]) for key in _OF_A_SCHEMA if key in schema)
    for key, inner in (schema.get("items") or schema).get("properties", {}).items():
        yield from _fields(inner, (*above, key))


def _hooks(secrets: Iterable[Object]) -> Iterator[Object]:
    for secret in secrets:
        if (labels_of(secret).get("owner"), labels_of(secret).get("status")) == ("helm", "deployed"):
            release = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
            yield from (yaml.load(hook["manifest"], yaml.CSafeLoader) for hook in release.get("hooks") or ())


def _restarted(before: Snapshot, after: Snapshot) -> Iterator[str]:
    """The workloads that got another pod template."""
    earlier: Mapping[str, Made] = before.workloads
    for title, made in after.workloads.items():
        if made.content["spec"]["template"] != earlier.get(title, made).content["spec"]["template"]:
            yield title
