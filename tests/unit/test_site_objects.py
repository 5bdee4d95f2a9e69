"""The files of `--apply`."""

import json

import pytest

from conformance.errors import UsageError
from conformance.targets.site_objects import MAX_OBJECTS, objects_in

METRICS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "metrics"}, "data": {"a.csv": "b"}}
EXPORTED = METRICS | {"metadata": {"name": "metrics", "namespace": "theirs", "uid": "1"}, "status": {}}
JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "a"},
    "spec": {"containers": [{"image": "busybox"}]},
}


def read(tmp_path, *documents):
    (tmp_path / "site.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    return objects_in([str(tmp_path / "site.yaml")])


def test_what_kubectl_prints_reads_like_a_manifest(tmp_path):
    assert read(tmp_path, METRICS, {"kind": "List", "items": [EXPORTED]}) == [METRICS, METRICS]


@pytest.mark.parametrize(
    ("documents", "complaint"),
    [
        ([], "holds no object"),
        ([METRICS, {"driver": {"enabled": False}}], "document 2 is no Kubernetes object"),
        ([JOB], "no node may pull"),
        ([METRICS] * (MAX_OBJECTS + 1), "more than"),
    ],
)
def test_what_cannot_be_applied_is_refused(tmp_path, documents, complaint):
    with pytest.raises(UsageError, match=complaint):
        read(tmp_path, *documents)
