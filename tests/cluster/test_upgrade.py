import shutil

import pytest

from conformance.targets.sources.reference import reference_chart
from tests.ci_cases import REHEARSALS
from tests.support import command, results_in

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


def upgrade(tmp_path, old, new, case="chart-upgrade/dra"):
    """From the reference's chart with one change."""
    older = shutil.copytree(reference_chart(), tmp_path / "older")
    template = older / "templates/operator.yaml"
    assert new in template.read_text()
    template.write_text(template.read_text().replace(new, old))
    options = ["--target=reference", "--provider=embedded", f"--upgrade-from={older}", "--deadline=reaction=5"]
    command("run", case, *options, f"--out={tmp_path}/out")
    return results_in(tmp_path / "out")[case]


def test_a_compatible_chart_upgrades(tmp_path):
    result = upgrade(tmp_path, " labels: {app: gpu-operator, release: old}", " labels: {app: gpu-operator}")
    assert result["verdict"] == "passed", result["message"]


def test_a_changed_selector_is_named_as_the_cause(tmp_path):
    result = upgrade(tmp_path, "{app: gpu-operator, release: old}", "{app: gpu-operator}")
    assert result["verdict"] == "failed", result["message"]
    assert "changes the immutable selector of Deployment gpu-operator" in result["message"]


@pytest.mark.parametrize("case", REHEARSALS)
def test_a_rehearsal_says_what_restarts(tmp_path, case):
    result = upgrade(tmp_path, " labels: {app: gpu-operator, release: old}", " labels: {app: gpu-operator}", case)
    assert result["verdict"] == "passed", result["message"]
    for step in ("Upgrade", "Rollback"):
        assert f"{step}: pods that were replaced or restarted: gpu-operator." in result["message"]
    assert "0 of 2 GPU workloads were evicted.\nUnlike a fresh install: none." in result["message"]
