from types import SimpleNamespace

import pytest

from conformance.kube.api import ApiError
from conformance.redaction import Redactor
from conformance.runner.evidence import Evidence


@pytest.mark.parametrize(("status", "goes_on"), [(0, False), (404, True), (403, True)])
def test_collecting_goes_on_after_a_refusal_but_not_after_a_timeout(tmp_path, status, goes_on):
    asked = []

    def get(kind, namespace):
        asked.append(kind)
        raise ApiError(status, "no")

    evidence = Evidence(tmp_path, Redactor())
    evidence.operator = SimpleNamespace(
        resources=[], cluster=SimpleNamespace(is_own=True, api=SimpleNamespace(get=get))
    )
    evidence.collect()
    assert (len(asked) > 1) == goes_on
