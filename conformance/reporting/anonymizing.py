"""`--anonymize`: a copy of a run without the names and addresses of its cluster."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from conformance.errors import UsageError
from conformance.kube.api import NODE, Object
from conformance.programs.cache import announce
from conformance.reporting.allure_results import result_file
from conformance.reporting.own_files import PICTURE, TIMELINE
from conformance.reporting.pseudonyms import Pseudonyms
from conformance.reporting.publish import publish
from conformance.reporting.results import Run
from conformance.reporting.run_folder import RunFolder, read_run

_CONTEXT = "anon-context"
_DOMAIN = r"((?:[a-zA-Z0-9-]{1,63}\.){1,20}[a-zA-Z]{2,63})(?![\w-]|\.\w)"
# One pattern each, since a fixed start is found many times faster than a choice.
_HOSTS = [
    *(re.compile(before + _DOMAIN) for before in ("://", "@", "host='", "lookup ")),
    *(re.compile(f'"{key}": ?"{_DOMAIN}(?=[:/])') for key in ("image", "imageID", "repository")),
]
_PUBLIC = re.compile(
    r"(.+\.)?(nvidia\.com|nvcr\.io|(x-)?k8s\.io|kubernetes\.io|helm\.sh|github\.com|(docker|gcr|ghcr|quay)\.io"
    r"|openshift\.io|redhat\.com|invalid|svc|cluster\.local)"
)
_NODE_NAME = re.compile(r'"nodeName": ?"([^"\\]+)"')
_OF_A_NODE = f'"{NODE.name}"'
_CUT_NAME = re.compile(r'"generateName": ?"[^"]{59}')  # the API server keeps 58 characters of it


class Garbled(Exception):
    """A pseudonym has replaced a word that the records need."""


def anonymized_copy(
    folder: RunFolder, run: Run, facts: Mapping[str, Any], wanted: Collection[Path], copy: RunFolder
) -> tuple[Run, dict[str, Any]]:
    """Pages and pictures are made again from the copy, since they hold text in base64 or cut short."""
    files = {
        file: copy.path / file.relative_to(folder.path)
        for case in run.results
        if case.is_case
        for file in (*folder.evidence_of(case.id).values(), folder.allure_results / result_file(case.id))
        if file.name != PICTURE and file.is_file() and (file in wanted or file.parent == folder.allure_results)
    }
    context = str(run.environment.get("context", ""))
    run = replace(
        run,
        environment=run.environment | ({"context": _CONTEXT} if context else {}),
        results=[replace(result, command=_without_context(result.command)) for result in run.results],
    )
    facts = {**facts, **{key: _without_context(facts[key]) for key in ("command", "reproduce")}}
    copy.begin(run.target, run.environment)
    copy.settle(run)
    results = copy.path / "results.json"
    names = learnt_names(facts, [results, *files])
    for name in sorted(names.kept):
        announce(f"the node name {name!r} stays in the bundle, since it cannot be told from other text")
    results.write_text("".join(map(names.line, list(_lines(results)))))
    for file, place in files.items():
        place = place.with_name(f"{names.line(file.stem)}.log") if file.parent.name == "logs" else place
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("w", encoding="utf-8") as content:
            content.writelines(map(names.line, _with_bare_nodes(file, names)))
    try:
        hidden = json.loads(names.line(json.dumps(facts, default=str)))
        return publish(copy, read_run(results)), {key: hidden[key] for key in facts}
    except (UsageError, LookupError, ValueError) as error:
        raise Garbled from error


def _without_context(command: str) -> str:
    """A context is often an ordinary word, so it is replaced by its place."""
    words = shlex.split(command)
    for at, word in enumerate(words):
        if word.startswith("--context="):
            words[at] = f"--context={_CONTEXT}"
        elif at and words[at - 1] == "--context":
            words[at] = _CONTEXT
    return shlex.join(words)


def learnt_names(facts: Mapping[str, Any], files: list[Path]) -> Pseudonyms:
    nodes: dict[str, None] = dict.fromkeys(facts["inventory"].get("nodes", ()))
    others: dict[tuple[str, str], None] = {}  # further names, each with its node
    ids: dict[str, None] = {}
    hosts = _hosts_in(json.dumps(facts, default=str))
    for file in files:
        for line in _lines(file):
            hosts |= _hosts_in(line)
            nodes |= dict.fromkeys(_NODE_NAME.findall(line))
        for found in _telling_objects(file):
            name, spec, status = found["metadata"]["name"], found.get("spec") or {}, found.get("status") or {}
            if found["kind"] == NODE.name:
                nodes[name] = None
                others |= {(other, name): None for other in _other_names(found)}
                ids |= {value: None for key, value in status.get("nodeInfo", {}).items() if key.endswith("ID")}
                provider, instance = spec.get("providerID", ""), spec.get("providerID", "").rpartition("/")[2]
                ids |= dict.fromkeys([provider, *[instance] * (len(instance) >= 8)])
            elif found.get("involvedObject", {}).get("kind") == NODE.name:
                nodes[found["involvedObject"]["name"]] = None
            elif (node := spec.get("nodeName")) and node in found["metadata"].get("generateName", ""):
                ids |= {} if node in name else {name: None}
    names = Pseudonyms()
    for node in nodes:
        names.learn(node, "node")
    for other, node in [*others, *((node, node) for node in nodes)]:
        names.learn(other, "node", same_as=node)
        if re.fullmatch(_DOMAIN, other):
            short, _, domain = other.partition(".")
            names.learn(short, "node", same_as=node)
            hosts |= {domain} if "." in domain else set()
    for host in sorted(host for host in hosts if not _PUBLIC.fullmatch(host.lower())):
        names.learn(host, "host")
    for name in ids:
        names.learn(name, "id")
    return names


def _hosts_in(text: str) -> set[str]:
    return {host for pattern in _HOSTS for host in pattern.findall(text)}


def _other_names(node: Object) -> list[str]:
    addresses = (node.get("status") or {}).get("addresses", [])
    hostname = (node["metadata"].get("labels") or {}).get("kubernetes.io/hostname", "")
    return [hostname, *(found["address"] for found in addresses if not found["type"].endswith("IP"))]


def _telling_objects(file: Path) -> Iterator[Object]:
    """The nodes, and what may be named after one. Parsing all objects would take most of the time."""
    if file.name == TIMELINE:
        entries = (_parsed(line) for line in _lines(file) if _OF_A_NODE in line or _CUT_NAME.search(line))
        yield from (entry["object"] for entry in entries if entry.get("type") == "object")
    elif file.name == "objects.yaml":
        yield from (node for _, node in _documents(file) if node)


def _with_bare_nodes(file: Path, names: Pseudonyms) -> Iterator[str]:
    if file.name == TIMELINE:
        for line in _lines(file):
            entry = _parsed(line) if _OF_A_NODE in line else {}
            if entry.get("type") == "object" and entry["object"]["kind"] == NODE.name:
                yield json.dumps(entry | {"object": _bare(entry["object"], names)}) + "\n"
            elif line.endswith("\n"):  # its writer may have died in the middle of a name
                yield line
    elif file.name == "objects.yaml":
        for at, (text, node) in enumerate(_documents(file)):
            text = yaml.dump(_bare(node, names), Dumper=yaml.CSafeDumper, sort_keys=False) if node else text
            yield from ["---\n"] * bool(at) + text.splitlines(keepends=True)
    else:
        yield from _lines(file)


def _bare(node: Object, names: Pseudonyms) -> Object:
    """Without what clouds and other workloads leave on a node, since that has no fixed shape."""
    node["metadata"].pop("ownerReferences", None)
    annotations = node["metadata"].get("annotations") or {}
    annotations |= {key: names.opaque(value) for key, value in annotations.items() if not key.startswith("nvidia.com/")}
    for key in ("images", "volumesAttached", "volumesInUse"):
        (node.get("status") or {}).pop(key, None)
    return node


def _documents(file: Path) -> Iterator[tuple[str, Object | None]]:
    """Each with its object, if that is a node."""
    for text in re.split(r"(?m)^---\n", "".join(_lines(file))):
        try:
            yield text, yaml.load(text, yaml.CSafeLoader) if f"\nkind: {NODE.name}\n" in f"\n{text}" else None
        except yaml.YAMLError:  # cut short
            return


def _parsed(line: str) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.loads(line))
    return {}


def _lines(file: Path) -> Iterator[str]:
    with file.open(encoding="utf-8", errors="replace", newline="\n") as lines:
        yield from lines
