"""Nodes from the texts that a must-gather has in place of their objects."""

import re
from collections.abc import Iterator
from textwrap import dedent

from conformance.kube.api import Object

_SECTION = re.compile(r"^([A-Z][\w -]{0,40}):(.*(?:\n[ \t].*)*)", re.MULTILINE)


def described_nodes(text: str) -> Iterator[Object]:
    """From `kubectl describe nodes`."""
    for description in re.split(r"^(?=Name:)", dedent(text), flags=re.MULTILINE):
        sections = dict(_SECTION.findall(description))
        if not {"Name", "Labels", "Taints"} <= sections.keys():
            continue
        taints = re.findall(r"^\s*([^\s=:]+)(?:=([^\s:]*))?:(\w+)\s*$", sections["Taints"], re.MULTILINE)
        status = {part.lower(): _pairs(sections.get(part, ""), ":") for part in ("Capacity", "Allocatable")}
        system = _pairs(sections.get("System Info", ""), ":")
        status["nodeInfo"] = {"containerRuntimeVersion": system.get("Container Runtime Version", "")}
        yield _node(sections["Name"].strip(), _pairs(sections["Labels"], "=")) | {
            "spec": {"taints": [{"key": key, "value": value, "effect": effect} for key, value, effect in taints]},
            "status": status,
        }


def labelled_nodes(text: str) -> Iterator[Object]:
    """From a node's name on one line, and a `- KEY=VALUE` on each of the next."""
    for name, lines in re.findall(r"^([a-z0-9][\w.-]*)[ \t]*((?:\n- .*)+)", text, re.MULTILINE):
        yield _node(name, _pairs(lines.replace("\n- ", "\n"), "="))


def _pairs(lines: str, separator: str) -> dict[str, str]:
    parts = (line.partition(separator) for line in lines.splitlines())
    return {key.strip(): value.strip() for key, found, value in parts if found}


def _node(name: str, labels: dict[str, str]) -> Object:
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
