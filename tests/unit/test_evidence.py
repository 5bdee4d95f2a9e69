import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from conformance.kube.api import ApiError
from conformance.redaction import Redactor
from conformance.reporting.reproduction import reproduction_of
from conformance.runner.evidence import Evidence
from conformance.targets.named_setups import NAMED_SETUPS
from conformance.targets.setup_values import values_of
from conformance.targets.setups import CLUSTER_POLICY, DRIVER_WITH_ITS_SECRET
from conformance.targets.target import Target


def installed(setup, site_values=None, get=None):
    entries = []
    return SimpleNamespace(
        resources=[],
        cluster=SimpleNamespace(is_own=True, api=SimpleNamespace(get=get)),
        setup=setup,
        target=Target("gpu-operator", Path("chart"), {}, {}, {}, site_values=site_values or {}),
        timeline=SimpleNamespace(entries=entries, note=lambda sort, **fields: entries.append({"type": sort, **fields})),
    )


def noted(tmp_path, setup, site_values=None):
    """As the timeline saves it."""
    evidence, redactor = Evidence(tmp_path, Redactor()), Redactor()
    evidence.operator = installed(setup, site_values)
    (entry,) = evidence.operator.timeline.entries
    return json.loads(json.dumps(redactor.data(entry)))


@pytest.mark.parametrize("name", NAMED_SETUPS)
def test_the_timeline_has_the_suites_own_values_in_full(tmp_path, name):
    assert noted(tmp_path, NAMED_SETUPS[name])["values"] == values_of(NAMED_SETUPS[name])


def test_the_values_of_a_site_or_a_plan_are_masked_and_left_out_of_the_command(tmp_path):
    setup = DRIVER_WITH_ITS_SECRET.with_values({"plan": {"word": "Zq7-plan"}})
    entry = noted(tmp_path, setup, {"site": {"word": "Zq7-site"}, "driver": {"version": "580.1"}})
    lines = reproduction_of([entry | {"time": 0}], 0).setup
    (helm,) = (line for line in lines if "| helm" in line)
    assert "Zq7" not in json.dumps(entry) and "redacted" not in helm and '"version": "580.1"' in helm
    assert "# Also set site.word, whose value is masked here." in lines
    assert any('"Secret"' in line and "driver-env" in line for line in lines[: lines.index(helm)])


@pytest.mark.parametrize(("status", "goes_on"), [(0, False), (404, True), (403, True)])
def test_collecting_goes_on_after_a_refusal_but_not_after_a_timeout(tmp_path, status, goes_on):
    asked = []

    def get(kind, namespace):
        asked.append(kind)
        raise ApiError(status, "no")

    evidence = Evidence(tmp_path, Redactor())
    evidence.operator = installed(CLUSTER_POLICY, get=get)
    evidence.collect()
    assert (len(asked) > 1) == goes_on
