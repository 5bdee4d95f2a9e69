"""Lines of shell for a bug report. Whatever they are given stays one word, or one comment."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from conformance.kube.api import Object
from conformance.redaction import MARKER
from conformance.reporting.results import printable
from conformance.targets.schemas import given_fields
from conformance.targets.setups import NAMESPACE
from conformance.targets.values import nested
from conformance.yaml_files import merged

_RELEASE = f"gpu-operator --namespace {NAMESPACE}"
UNINSTALL, ROLL_BACK = f"helm uninstall {_RELEASE}", f"helm rollback {_RELEASE} --no-hooks"
APPLY_CRDS = 'helm show crds "$CHART" | kubectl apply --server-side --force-conflicts --filename -'


@dataclass(frozen=True)
class Address:
    kind: str
    name: str
    namespace: str = ""

    @classmethod
    def of(cls, found: Object) -> "Address":
        return cls(found["kind"], found["metadata"]["name"], found["metadata"].get("namespace", ""))

    def kubectl(self, verb: str, *options: str) -> str:
        return kubectl(self.namespace, verb, self.kind, self.name, *options)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def comment(text: str) -> str:
    return "# " + " ".join(printable(text).split())


def install(values: Object, chart: str = "CHART") -> Iterator[str]:
    """It also upgrades. A kept cluster's release so keeps its stand-ins, whose images cannot run the chart's hooks."""
    leaves = [(path, value) for path, value in given_fields(values) if not (value and isinstance(value, dict))]
    shown: Object = {}
    for path, value in leaves:
        if MARKER.search(json.dumps(value)):
            yield comment(f"Also set {'.'.join(path)}, whose value is masked here.")
        else:
            shown = merged(shown, nested(path, value))
    options = f"--namespace {NAMESPACE} --create-namespace --reset-then-reuse-values --no-hooks --values -"
    yield _piped(shown, f'helm upgrade --install gpu-operator "${chart}" {options}')


def create(manifest: Object, namespace: str = "", verb: str = "create") -> str:
    return _piped(manifest, kubectl(namespace, verb, "--filename", "-"))


def patch(address: Address, change: Object) -> str:
    return address.kubectl("patch", "--type", "merge", "--patch", json.dumps(change))


def label(node: str, labels: Mapping[str, str | None]) -> str:
    words = [f"{key}-" if value is None else f"{key}={value}" for key, value in labels.items()]
    return Address("node", node).kubectl("label", "--overwrite", *words)


def taint(node: str, key: str, effect: str, is_removed: bool) -> str:
    return Address("node", node).kubectl("taint", f"{key}:{effect}" + "-" * is_removed)


def delete_pods(namespace: str, labels: Mapping[str, str]) -> str:
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return kubectl(namespace, "delete", "pod", "--selector", selector, "--wait=false")


def inject(operation: str, parameters: Mapping[str, Any]) -> str:
    """For what `kubectl` cannot do, such as unloading a kernel module."""
    words = [f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in parameters.items()]
    return _line("gpu-conformance", "inject", operation, *words)


def kubectl(namespace: str, *words: str) -> str:
    return _line("kubectl", *["--namespace", namespace] * bool(namespace), *words)


def _piped(content: Object, command: str) -> str:
    """Some shells' `echo` would read the backslashes of JSON."""
    return f"printf %s {shlex.quote(json.dumps(content))} | {command}"


def _line(*words: str) -> str:
    return shlex.join(printable(word).replace("\n", "\\n") for word in words)
