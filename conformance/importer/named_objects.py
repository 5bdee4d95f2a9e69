"""The ConfigMaps, Secrets and PriorityClasses that the specs name, without which the operands would not start."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from conformance.gpus.sharing import CONFIG_LABEL, GPU
from conformance.importer.fields import field, take
from conformance.importer.reports import Report
from conformance.importer.sieve import Sieve
from conformance.kube.api import Object
from conformance.kube.objects import labels_of, name_of
from conformance.targets.schemas import given_fields


class _Reference(NamedTuple):
    kind: str = "ConfigMap"
    files: tuple[str, ...] = ()  # that the operator mounts by name
    is_private: bool = True  # its content is never copied


_LICENCE = ("gridd.conf", "client_configuration_token.tok")
_PLUGIN = "devicePlugin.config.name"
_REFERENCES = {  # by the end of the field's path
    r"secretEnv": _Reference("Secret"),
    r"licensingConfig\.secretName": _Reference("Secret", _LICENCE),
    r"licensingConfig\.(name|configMapName)": _Reference(files=_LICENCE),
    r"(repo|cert)Config\.(name|configMapName)": _Reference(),
    r"virtualTopology\.config|virtualTopologyConfig\.name": _Reference(files=("nvidia-topologyd.conf",)),
    r"kernelModuleConfig\.name": _Reference(is_private=False),
    r"dcgmExporter\.config\.name": _Reference(files=("dcgm-metrics.csv",), is_private=False),
}
# The operator has ConfigMaps of its own for these, which are better than empty ones.
_WITH_A_DEFAULT = ("migManager.config", "migManager.gpuClientsConfig", "vgpuDeviceManager.config")
_SHARING = {"time-slicing": "timeSlicing", "mps": "mps"}


def named_objects(specs: list[Object], report: Report, sieve: Sieve) -> list[Object]:
    """A spec loses the names for which nothing can stand in."""
    objects: dict[tuple[str, str], Object] = {}
    for found in (found for spec in specs for found in _named_in(spec, report, sieve)):
        earlier = objects.setdefault((found["kind"], name_of(found)), found)
        if "data" in found:  # two fields may name one object
            earlier["data"] = found["data"] | earlier["data"]
    return list(objects.values())


def _named_in(spec: Object, report: Report, sieve: Sieve) -> Iterator[Object]:
    given = {name_of(found): found.get("data") or {} for found in report.all("ConfigMap")}
    given = {name: data for name, data in given.items() if all(sieve.passes_pair("name", file) for file in data)}

    def copy(name: str) -> Object | None:
        is_clean = name in given and all(map(sieve.passes_file, given[name].values()))
        return _manifest("ConfigMap", name, given[name]) if is_clean else None

    for block in _WITH_A_DEFAULT:
        if (name := field(spec, f"{block}.name")) and not name.startswith("default-"):
            if copied := copy(name):
                yield copied
            else:
                take(spec, block)
                report.note(f"The ConfigMap {name} is not copied, so {block} is the operator's default.")
    if name := field(spec, _PLUGIN):
        yield copy(name) or _plugin_config(name, field(spec, "devicePlugin.config.default") or "", report, sieve)
    for path, name in given_fields(spec):
        if not (name and isinstance(name, str)):
            continue
        if path[-1] == "priorityClassName" and not name.startswith("system-"):
            report.note(f"The PriorityClass {name} has a value that is made up.")
            yield {
                "apiVersion": "scheduling.k8s.io/v1",
                "kind": "PriorityClass",
                "metadata": {"name": name},
                "value": 1,
            }
        for pattern, (kind, files, is_private) in _REFERENCES.items():
            if not re.fullmatch(rf"(\w+\.)?({pattern})", ".".join(path)):
                continue
            if copied := None if is_private else copy(name):
                yield copied
            else:
                report.note(f"The {kind} {name} is there, but without its content.")
                yield _manifest(kind, name, dict.fromkeys([*files, *given.get(name, ())], ""))


def _plugin_config(name: str, default: str, report: Report, sieve: Sieve) -> Object:
    """The nodes' labels show what the configurations in use do."""
    report.note(f"The ConfigMap {name} is not copied. Its sharing of GPUs is rebuilt from the nodes' labels.")
    configs: dict[str, Object] = {default: {}}
    for node in report.all("Node"):
        labels = labels_of(node)
        config, replicas = configs.setdefault(labels.get(CONFIG_LABEL, default), {}), labels.get(f"{GPU}.replicas", "")
        if replicas.isdecimal() and int(replicas) > 1:
            sharing: Object = {"resources": [{"name": GPU, "replicas": int(replicas)}]}
            if str((field(node, "status.allocatable") or {}).get(f"{GPU}.shared", 0)) != "0":
                sharing["renameByDefault"] = True
            config["sharing"] = {_SHARING.get(labels.get(f"{GPU}.sharing-strategy", ""), "timeSlicing"): sharing}
    files = {key: json.dumps({"version": "v1", **config}) for key, config in configs.items() if key}
    files = {key: text for key, text in files.items() if sieve.passes_pair(CONFIG_LABEL, key)}
    return _manifest("ConfigMap", name, files or {"any": json.dumps({"version": "v1", **configs[default]})})


def _manifest(kind: str, name: str, data: dict[str, str]) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data}
