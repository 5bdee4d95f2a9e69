import shutil

import pytest

from conformance.targets.sources.reference import reference_chart
from tests.support import command, results_in

pytestmark = [pytest.mark.cluster, pytest.mark.slow]


def upgrade(tmp_path, old, new):
    """From the reference's chart with one change."""
    older = shutil.copytree(reference_chart(), tmp_path / "older")
    template = older / "templates/operator.yaml"
    assert new in template.read_text()
    template.write_text(template.read_text().replace(new, old))
    options = ["--target=reference", "--provider=embedded", f"--upgrade-from={older}", "--deadline=reaction=5"]
    command("run", "chart-upgrade/dra", *options, f"--out={tmp_path}/out")
    return results_in(tmp_path / "out")["chart-upgrade/dra"]


def test_a_compatible_chart_upgrades(tmp_path):
    result = upgrade(tmp_path, " labels: {app: gpu-operator, release: old}", " labels: {app: gpu-operator}")
    assert result["verdict"] == "passed", result["message"]


def test_a_changed_selector_is_named_as_the_cause(tmp_path):
    result = upgrade(tmp_path, "{app: gpu-operator, release: old}", "{app: gpu-operator}")
    assert result["verdict"] == "failed", result["message"]
    assert "changes the immutable selector of Deployment gpu-operator" in result["message"]
