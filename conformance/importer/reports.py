"""What a reporter attached, as Kubernetes objects."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from conformance.errors import UsageError
from conformance.importer.archives import MAX_FILE, MIB, files_of_archive, files_of_folder, is_archive
from conformance.importer.node_texts import labelled_nodes
from conformance.importer.pastes import objects_in, text_of
from conformance.kube.api import Object
from conformance.kube.objects import name_of

_LABELS = "gpu_nodes.labels"  # it also has the nodes that the operator has not taken up
_OF_A_MUST_GATHER = (
    *("cluster_policy.yaml", "nvidiadrivers.yaml", "gpu_operator_pod.yaml", "gpu_operand_ds.yaml"),
    *("openshift_version.yaml", _LABELS, "gpu_nodes.descr"),
)
_KINDS = (
    *("ClusterPolicy", "NVIDIADriver", "GPUCluster", "Node", "ConfigMap", "Secret"),
    *("Pod", "Deployment", "DaemonSet", "ClusterVersion"),
)


class Report:
    def __init__(self, is_must_gather: bool = False) -> None:
        self.is_must_gather = is_must_gather
        self.notes: list[str] = []  # on what the look-alike lacks
        self._objects: dict[str, dict[tuple[str, str], Object]] = {}

    def add(self, objects: Iterable[Object]) -> None:
        """Of two copies of an object, the later counts."""
        for found in objects:
            if found["kind"] not in _KINDS:
                self._leave_out(found["kind"])
                continue
            of_its_kind = self._objects.setdefault(found["kind"], {})
            key = str(found["metadata"].get("namespace", "")), name_of(found)
            if not self.is_must_gather and of_its_kind.get(key, found).get("spec") != found.get("spec"):
                self.note(f"The {found['kind']} {name_of(found)} is given twice, and only the last counts.")
            of_its_kind[key] = found

    def all(self, kind: str) -> list[Object]:
        return list(self._objects.get(kind, {}).values())

    def note(self, text: str) -> None:
        self.notes.append(text)

    def _leave_out(self, kind: str) -> None:
        letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
        for meant in (known for known in _KINDS if known.lower() == letters):
            raise UsageError(f"the report has the kind {kind!r:.80}; write it as {meant}")
        self.note(f"Objects of the kind {kind} are left out.")


def read_report(path: Path) -> Report:
    if path.is_dir():
        return _must_gather(path, files_of_folder(path, _OF_A_MUST_GATHER))
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}); check the path") from error
    with file:
        if is_archive(file):
            return _must_gather(path, files_of_archive(path, file, _OF_A_MUST_GATHER))
        content = file.read(MAX_FILE + 1)
    if len(content) > MAX_FILE:
        raise UsageError(f"{path} is larger than {MAX_FILE // MIB} MiB; keep the operator's resources and some nodes")
    report = Report()
    report.add(objects_in(text_of(content, str(path)), str(path), report.note))
    return report


def _must_gather(path: Path, files: dict[str, bytes]) -> Report:
    if not files:
        raise UsageError(f"{path} is no must-gather, since it has no cluster_policy.yaml; give one file of objects")
    report = Report(is_must_gather=True)
    for name in filter(files.__contains__, _OF_A_MUST_GATHER):
        text = text_of(files[name], source := f"{name} of {path}")
        report.add(labelled_nodes(text) if name == _LABELS else objects_in(text, source, report.note))
    return report
